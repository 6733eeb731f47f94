package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"weir/engine/internal/plan"
	"weir/engine/payload"
	"weir/engine/value"
)

// cells hold the parts of an input's current event that some rule reads.
type cells struct {
	topicColumns []string
	wants        []*payload.Want
	// all lists every cell. Each is also in just one of the fields below.
	all              []*value.Value
	fields           []fieldCell
	fromTopic        []fieldCell
	whole, topic, id *value.Value

	byPath map[string]*value.Value
	slots  map[string]int
	record []value.Field
}

// fieldCell is filled from a slot of the event, or a column of the topic, by following a path within it.
type fieldCell struct {
	cell    *value.Value
	index   int
	within  []string
	arrival bool // it is the arrival time if the payload lacks it
}

// cell gives the cell for a column of a scan.
func (c *cells) cell(column *plan.Column) *value.Value {
	key := strings.ToLower(fmt.Sprint(column.Part, strings.Join(column.Path, "\x00")))
	cell, known := c.byPath[key]
	if !known {
		if c.byPath == nil {
			c.byPath, c.slots = map[string]*value.Value{}, map[string]int{}
		}
		cell = new(value.Value)
		c.byPath[key], c.all = cell, append(c.all, cell)
	}
	switch column.Part {
	case plan.WholeEvent:
		c.whole = cell
	case plan.EventTopic:
		c.topic = cell
	case plan.EventID:
		c.id = cell
	default:
		c.addField(cell, column, known)
	}
	return cell
}

func (c *cells) addField(cell *value.Value, column *plan.Column, known bool) {
	name := strings.ToLower(column.Path[0])
	f := fieldCell{cell: cell, index: c.topicColumn(name), within: column.Path[1:], arrival: name == "eventenqueuedutctime" || name == "eventprocessedutctime"}
	if f.index >= 0 {
		if !known {
			c.fromTopic = append(c.fromTopic, f)
		}
		return
	}
	var wanted bool
	if f.index, wanted = c.slots[name]; !wanted {
		f.index = len(c.wants)
		c.slots[name], c.wants = f.index, append(c.wants, &payload.Want{Name: column.Path[0], Optional: true})
	}
	widen(c.wants[f.index], f.within, !wanted, column.Named && !f.arrival)
	if !known {
		c.fields = append(c.fields, f)
	}
}

// widen makes a want cover a path within it. A fresh want covers nothing yet.
func widen(want *payload.Want, path []string, fresh, named bool) {
	want.Optional = want.Optional && !named
	if len(path) == 0 || !fresh && len(want.Members) == 0 {
		want.Members = nil
		return
	}
	i := slices.IndexFunc(want.Members, func(w *payload.Want) bool { return strings.EqualFold(w.Name, path[0]) })
	if fresh = i < 0; fresh {
		i, want.Members = len(want.Members), append(want.Members, &payload.Want{Name: path[0], Optional: true})
	}
	widen(want.Members[i], path[1:], fresh, named)
}

func (c *cells) topicColumn(name string) int {
	return slices.IndexFunc(c.topicColumns, func(column string) bool { return strings.EqualFold(column, name) })
}

// load fills the cells. An event of a data set has no message and no arrival. Serial tells the event apart from
// others that arrived with it.
func (c *cells) load(event *payload.Event, m *Message, arrival value.Time, serial uint64) {
	for i := range c.fields {
		f := &c.fields[i]
		v := event.Slots[f.index]
		if f.arrival && m != nil && v.IsNull() {
			v = value.Datetime(arrival)
		}
		for _, name := range f.within {
			v = v.Field(name)
		}
		*f.cell = v
	}
	for _, f := range c.fromTopic {
		if len(f.within) == 0 {
			*f.cell = value.Text(m.Columns[f.index])
		}
	}
	if c.whole != nil {
		c.loadWhole(event.Record, m)
	}
	if c.topic != nil && m != nil {
		*c.topic = value.Text(m.Topic)
	}
	if c.id != nil {
		high := xxhash.Sum64String(fmt.Sprint(arrival, serial))
		*c.id = value.Text(fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", high>>32, high>>16&0xffff, high&0xffff, serial>>48, serial&(1<<48-1)))
	}
}

// loadWhole makes what * stands for: the topic's columns, then the fields that they do not override, less _meta.
func (c *cells) loadWhole(record value.Value, m *Message) {
	c.record = c.record[:0]
	for i, name := range c.topicColumns {
		c.record = append(c.record, value.Field{Name: name, Value: value.Text(m.Columns[i])})
	}
	for _, f := range record.Fields() {
		if !strings.EqualFold(f.Name, "_meta") && c.topicColumn(f.Name) < 0 {
			c.record = append(c.record, f)
		}
	}
	*c.whole = value.Record(c.record)
}
