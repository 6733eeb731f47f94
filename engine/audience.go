package engine

import (
	"slices"

	"weir/engine/internal/op"
	"weir/engine/value"
)

// audience is the feeds that take the same events. Those whose WHERE wants one text in a field are found by
// that text, so that a rule for each of thousands of devices costs an event no more than one rule does.
type audience struct {
	feeds []*op.Feed

	// These are made from feeds on first use, and again after regroup.
	grouped bool
	open    []*op.Feed
	gates   []gate
}

type gate struct {
	cell   *value.Value
	byText map[string][]*op.Feed
	all    []*op.Feed
}

func (a *audience) regroup() { *a = audience{feeds: a.feeds} }

func (a *audience) group() {
	a.grouped = true
	for _, feed := range a.feeds {
		cell, text := feed.Gate()
		if cell == nil {
			a.open = append(a.open, feed)
			continue
		}
		i := slices.IndexFunc(a.gates, func(g gate) bool { return g.cell == cell })
		if i < 0 {
			i = len(a.gates)
			a.gates = append(a.gates, gate{cell: cell, byText: map[string][]*op.Feed{}})
		}
		g := &a.gates[i]
		g.byText[text] = append(g.byText[text], feed)
		g.all = append(g.all, feed)
	}
}

// push gives the event in the input's cells to every feed that could want it.
func (a *audience) push(retained bool) {
	if !a.grouped {
		a.group()
	}
	for _, feed := range a.open {
		feed.Push(retained)
	}
	for i := range a.gates {
		g := &a.gates[i]
		feeds := g.all // a number may equal text that spells it
		if g.cell.Kind() == value.KindText || g.cell.IsNull() {
			feeds = g.byText[g.cell.Text()]
		}
		for _, feed := range feeds {
			feed.Push(retained)
		}
	}
}
