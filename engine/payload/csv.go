package payload

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"weir/engine/value"
)

// csvFormat reads RFC 4180 rows, split by commas, by tabs, or by semicolons with decimal commas. It does
// not use encoding/csv, whose allocations would cost several times what a short payload does.
type csvFormat struct {
	header       []string // Options.Header
	names, cells []string
	widest       int // of this payload's rows, whose cells have been paid for
}

func (f *csvFormat) read(d *Decoder, data []byte) error {
	text := strings.TrimLeft(value.Borrow(trim(data)), "\r\n")
	if !utf8.ValidString(text) {
		return errNotText
	}
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[{") {
		return errors.New("not CSV")
	}
	f.widest = 0
	separator, names := f.separator(text), f.header
	for row := 1; text != ""; row++ {
		var err error
		if text, err = f.row(&d.builder, text, separator); err != nil {
			return fmt.Errorf("not CSV: row %d %w", row, err)
		}
		switch {
		case len(f.cells) == 0:
		case len(names) == 0:
			if text == "" || slices.ContainsFunc(f.cells, spellsNumber) {
				return errors.New("CSV with no header line above its rows: name the columns with header: [...] on the input")
			}
			f.names, f.cells = f.cells, f.names
			names = f.names
		case len(f.cells) > len(names):
			return fmt.Errorf("row %d has %d cells, but the header names %d columns", row, len(f.cells), len(names))
		case row > 1 || !slices.EqualFunc(f.cells, names, strings.EqualFold):
			f.emit(d, names, separator)
		}
		if d.exhausted() {
			return errExhausted
		}
	}
	return nil
}

func spellsNumber(text string) bool {
	_, ok := value.ParseNumber(text)
	return ok
}

// separator chooses by the first line: the one that gives Options.Header its columns, or else the first
// that the line has of tab, semicolon and comma.
func (f *csvFormat) separator(text string) byte {
	const candidates = "\t;,"
	var counts [len(candidates)]int
	quoted := false
	for i := 0; i < len(text) && (quoted || text[i] != '\n'); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '\t' || c == ';' || c == ','):
			counts[strings.IndexByte(candidates, c)]++
		}
	}
	at := slices.IndexFunc(counts[:], func(n int) bool { return n > 0 && n == len(f.header)-1 })
	if at < 0 {
		at = slices.IndexFunc(counts[:], func(n int) bool { return n > 0 })
	}
	if at < 0 {
		return ','
	}
	return candidates[at]
}

// row splits the first row of text into f.cells, without the empty cells at its end, and gives the rest.
// A blank line has no cells, and a row of failed reads has one.
func (f *csvFormat) row(b *builder, text string, separator byte) (rest string, err error) {
	f.cells = f.cells[:0]
	for ended := false; !ended; {
		if len(f.cells) >= f.widest {
			f.widest++
			b.spent += fieldBytes
			if b.exhausted() {
				return "", errExhausted
			}
		}
		for text != "" && text[0] == ' ' {
			text = text[1:]
		}
		var cell string
		quoted := text != "" && text[0] == '"'
		if quoted {
			if cell, text, err = unquote(b, text[1:]); err != nil {
				return "", err
			}
		}
		end := 0
		for end < len(text) && text[end] != separator && text[end] != '\n' {
			end++
		}
		if bare := strings.TrimSpace(text[:end]); !quoted {
			cell = bare
		} else if bare != "" {
			return "", errors.New("has text after a closing quote")
		}
		f.cells = append(roomy(f.cells), cell)
		ended = end == len(text) || text[end] == '\n'
		text = text[min(end+1, len(text)):]
	}
	least := min(len(f.cells)-1, 1)
	for len(f.cells) > least && f.cells[len(f.cells)-1] == "" {
		f.cells = f.cells[:len(f.cells)-1]
	}
	return text, nil
}

// unquote reads up to the quote that closes a cell. Two quotes stand for one.
func unquote(b *builder, text string) (cell, rest string, err error) {
	joined := b.scratch[:0]
	for {
		part, after, found := strings.Cut(text, `"`)
		if !found {
			return "", "", errors.New("has a quote that is never closed")
		}
		joined = append(joined, part...)
		if !strings.HasPrefix(after, `"`) {
			return b.text(joined), after, nil
		}
		joined, text = append(joined, '"'), after[1:]
	}
}

func (f *csvFormat) emit(d *Decoder, names []string, separator byte) {
	mark := len(d.pending)
	for i, name := range names {
		var v value.Value
		if i < len(f.cells) {
			v = Cell(f.cells[i])
		} else {
			d.spent += value.Bytes // so that short rows under a long header are not free
		}
		if text := v.Text(); text != "" && failedRead(text) {
			v = value.Value{}
		} else if whole, fraction, found := strings.Cut(text, ","); found && separator == ';' {
			d.scratch = append(append(append(d.scratch[:0], whole...), '.'), fraction...)
			if number, ok := value.ParseNumber(value.Borrow(d.scratch)); ok {
				v = number
			}
		}
		d.push(name, v)
	}
	d.emit(mark)
}
