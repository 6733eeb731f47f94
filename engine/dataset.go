package engine

import (
	"encoding/binary"

	"weir/engine/internal/op"
	"weir/engine/internal/plan"
	"weir/engine/internal/timeline"
	"weir/engine/payload"
	"weir/engine/value"
)

// Undated is the Time of a Stamped row that no TIMESTAMP BY reads. Such rows sort last and share one instant,
// which is that of the last dated row, or else the Unix epoch.
const Undated = value.MaxTime + 1

// Stamped is one row of a data set, ready to be sorted by Time, stably, and given to PushStamped.
type Stamped struct {
	Time value.Time
	Row  []byte // opaque; borrowed during yield
}

// dating is the feeds of an input that have the same TIMESTAMP BY. A data set is sorted once for each.
type dating struct {
	fingerprint uint64
	audience
	// The last two times, with how many rows had each, and which way the file runs settle a local time that occurs twice.
	previous, before    value.Time
	rows, rowsBefore    int
	repeated, backwards bool
}

func (in *input) dating(feed *op.Feed) *dating {
	fingerprint := plan.PrintAll(feed.Scan.Time).Exact
	for _, d := range in.datings {
		if d.fingerprint == fingerprint {
			return d
		}
	}
	in.datings = append(in.datings, &dating{fingerprint: fingerprint})
	return in.datings[len(in.datings)-1]
}

// settle gives the time of the next row, choosing between the two readings of a repeated hour.
func (d *dating) settle(s timeline.Stamp) value.Time {
	t := s.First
	if s.First != s.Second {
		if !d.repeated {
			d.backwards = d.previous > s.Second
		}
		last := s.Second
		t = s.Settle(d.previous, timeline.Never)
		if d.backwards { // the same choice, with time reversed
			mirrored := timeline.Stamp{First: -s.Second, Second: -s.First}
			t, last = -mirrored.Settle(-d.previous, timeline.Never), s.First
		}
		// An hourly log never steps back: it has twice the usual rows for one time.
		if t == d.previous && d.rows >= d.rowsBefore && t-d.before == last-t {
			t = last
		}
	}
	if t != d.previous {
		d.before, d.rowsBefore, d.previous, d.rows = d.previous, d.rows, t, 0
	}
	d.rows, d.repeated = d.rows+1, s.First != s.Second
	return t
}

// Stamp decodes one JSON event of a data set, and yields it once for each distinct TIMESTAMP BY that reads the
// input. It gives how many of those had no readable time, which are skipped.
func (e *Engine) Stamp(input int, json []byte, yield func(Stamped)) (untimed int, err error) {
	in := e.inputs[input]
	in.stats.Messages++
	events, err := in.decoder.Decode("", json, 0)
	if err != nil {
		in.stats.Bad++
	}
	for i := range events {
		untimed += in.stamp(input, &events[i], yield)
	}
	return untimed, err
}

// StampRecord is Stamp for a row that is already a record.
func (e *Engine) StampRecord(input int, record value.Value, yield func(Stamped)) (untimed int) {
	in := e.inputs[input]
	in.stats.Messages++
	in.picked = in.decoder.Pick(record)
	return in.stamp(input, &in.picked, yield)
}

func (in *input) stamp(index int, event *payload.Event, yield func(Stamped)) (untimed int) {
	in.load(event, nil, 0, uint64(in.stats.Events))
	if in.repeats() {
		return 0
	}
	in.passed++
	for i, d := range in.datings {
		t := Undated
		if feed := d.feeds[0]; feed.Scan.Time != nil {
			stamp := feed.Stamp(d.previous)
			if !stamp.Readable {
				untimed++
				continue
			}
			t = d.settle(stamp)
		}
		in.key = binary.AppendUvarint(binary.AppendUvarint(in.key[:0], uint64(index)), uint64(i))
		for _, cell := range in.all {
			in.key = value.Append(in.key, *cell)
		}
		yield(Stamped{t, in.key})
	}
	return untimed
}

// TimeFields names the input's fields that TIMESTAMP BY reads.
func (e *Engine) TimeFields(input int) (names []string) {
	for _, d := range e.inputs[input].datings {
		d.feeds[0].Scan.Time.Walk(func(part *plan.Expr) bool {
			if part.Column != nil && part.Column.Part == 0 {
				names = appendNew(names, part.Column.Path[0])
			}
			return true
		})
	}
	return names
}

// DateFields names the input's fields that a rule converts to datetimes.
func (e *Engine) DateFields(input int) (names []string) {
	for _, d := range e.inputs[input].datings {
		for _, feed := range d.feeds {
			names = append(names, feed.Scan.Dates...)
		}
	}
	return names
}

// PushStamped runs a row that this Engine stamped. Rows must come in order of Time.
func (e *Engine) PushStamped(s Stamped) {
	if s.Time != Undated {
		e.Advance(s.Time, 0)
	} else if e.wall.Now == 0 {
		e.Advance(value.UnixEpoch, 0)
	}
	index, n := binary.Uvarint(s.Row)
	which, m := binary.Uvarint(s.Row[n:])
	in, rest := e.inputs[index], s.Row[n+m:]
	for _, cell := range in.all {
		*cell, rest, _ = value.Read(rest)
	}
	in.datings[which].push(false)
}
