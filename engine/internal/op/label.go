package op

import (
	"slices"
	"strings"

	"weir/engine/internal/expr"
	"weir/engine/internal/plan"
	"weir/engine/value"
)

// label gives a key as people write it, while somebody is watching.
func (r *Rule) label(key string) string {
	if !r.watched {
		return ""
	}
	return Label(key)
}

// labelRows makes every row carry its Label from now on.
func (r *Rule) labelRows() {
	r.watched = true
	for _, f := range r.Feeds {
		planned, stateful := f.lane.Labels[f.Scan]
		if !stateful {
			f.label = f.guessLabel()
			continue
		}
		evals := make([]expr.Eval, len(planned))
		for i, e := range planned {
			evals[i] = f.compileOnInput(e, plan.Quiet())
		}
		keys := newKeyer(evals, false)
		f.label = func() string { return Label(value.Borrow(keys.key())) }
	}
}

// guessLabel labels the events of a SELECT that has no keys: by the topic's columns, or else by the first field
// that is named like an identity.
func (f *Feed) guessLabel() func() string {
	var evals []expr.Eval
	for _, name := range f.Scan.Input.Columns {
		cell := f.lane.host.Cell(f.Scan.Input, &plan.Column{Path: []string{name}})
		evals = append(evals, func() value.Value { return *cell })
	}
	keys, event := newKeyer(evals, false), f.event()
	return func() string {
		if len(evals) > 0 {
			return Label(value.Borrow(keys.key()))
		}
		for _, field := range event() {
			for _, ending := range []string{"id", "name", "sensor", "device"} {
				if n := len(field.Name) - len(ending); n >= 0 && strings.EqualFold(field.Name[n:], ending) && field.Value.Kind() != value.KindFloat {
					return strings.Clone(field.Value.String())
				}
			}
		}
		return ""
	}
}

// event makes a function that gives what the feed reads of the input's current event.
func (f *Feed) event() func() []value.Field {
	var fields []value.Field
	var cells []*value.Value
	for _, c := range f.columns {
		cell := f.lane.host.Cell(f.Scan.Input, c)
		if c.Part == plan.WholeEvent {
			return func() []value.Field { return cell.Fields() }
		}
		if name := strings.Join(c.Path, "."); c.Part == 0 && !slices.Contains(cells, cell) {
			fields, cells = append(fields, value.Field{Name: name}), append(cells, cell)
		}
	}
	return func() []value.Field {
		for i, cell := range cells {
			fields[i].Value = *cell
		}
		return fields
	}
}

// Label writes a key as people do: its parts, with commas between.
func Label(key string) string {
	var label []byte
	for rest := value.View(key); len(rest) > 0; {
		if len(rest) < len(key) {
			label = append(label, ',')
		}
		var part value.Value
		part, rest, _ = value.Read(rest)
		label = value.AppendString(label, part)
	}
	return string(label)
}
