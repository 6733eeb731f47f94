package saved

func (r *Reader) readCSV() error { return r.fault(1, "CSV is not read yet", "") }
