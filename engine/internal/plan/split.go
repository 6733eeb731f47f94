package plan

import (
	"fmt"
	"slices"
	"strings"

	"weir/engine/internal/agg"
	"weir/engine/sql"
	"weir/engine/value"
)

// splits lists the steps behind an output that keep state, earliest first, and says whether it has any join.
func (p *planner) splits(out *Output) (splits []Split, joined bool) {
	keys := func(list []*Expr) []strand {
		return slices.DeleteFunc(mapAll(list, p.trace), func(s strand) bool { return s == nil })
	}
	seen := map[Node]bool{}
	var visit func(node Node)
	visit = func(node Node) {
		if seen[node] {
			return
		}
		seen[node] = true
		for _, input := range node.Common().Inputs {
			visit(input)
		}
		switch node := node.(type) {
		case *Analytic:
			for _, c := range node.Calls {
				splits = append(splits, Split{c.Span, strings.ToUpper(c.Name), node, c.Limit, c.bound() + p.per(c.Keys), keys(c.Keys)})
			}
		case *Group:
			for _, w := range node.Windows {
				split := node.Keys
				if w.Timeout > 0 {
					split = w.Partition
				}
				splits = append(splits, Split{w.Span, "the " + w.Name + " window", node, 2 * w.Size, w.bound(node.Aggregates) + p.per(node.Keys), keys(split)})
			}
		case *Join:
			split := Split{Span: node.Span, Name: "the join", Node: node, Reach: max(-node.Low, node.High)}
			split.Bound = fmt.Sprintf("keeps left rows for %s and right rows for %s", max(0, node.High).Short(), max(0, -node.Low).Short())
			for i, left := range node.Keys[0] {
				if key := p.trace(left).with(p.trace(node.Keys[1][i])); key != nil {
					split.keys = append(split.keys, key)
				}
			}
			splits, joined = append(splits, split), true
		case *Lookup:
			joined = true
		}
	}
	visit(out.Node)
	if a := out.Alarm; a != nil {
		splits = append(splits, Split{a.Span, "ALARM", out.Node, value.Hour, "keeps one row" + p.per(a.Keys), keys(a.Keys)})
	}
	return splits, joined
}

func (p *planner) per(keys []*Expr) string {
	if len(keys) == 0 {
		return ""
	}
	return " per " + p.Quote(keys)
}

// Quote lists expressions as the query spells them.
func (j *Job) Quote(list []*Expr) string {
	return strings.Join(mapAll(list, func(e *Expr) string { return j.File.Quote(e.Span) }), ", ")
}

func (c *Call) bound() string {
	switch {
	case c.Aggregate != nil:
		return "keeps " + kept([]*Aggregate{c.Aggregate}, "a total for each instant") + " of the last " + c.Limit.Short()
	case c.Value == nil:
		return "keeps one time"
	case c.Offset > 1:
		return fmt.Sprintf("keeps %d values", c.Offset)
	}
	return "keeps one value"
}

func (w *Window) bound(aggregates []*Aggregate) string {
	switch {
	case w.Timeout > 0:
		return "keeps " + kept(aggregates, "one total") + " for up to " + (2 * w.Size).Short()
	case w.Hop == 0:
		return "keeps " + kept(aggregates, "a total for each instant") + " of the last " + w.Size.Short()
	case w.Size == value.Tick:
		return "keeps " + kept(aggregates, "one total") + " of one instant"
	case w.Hop >= w.Size:
		return "keeps " + kept(aggregates, "one total") + " of " + w.Size.Short()
	}
	return "keeps " + kept(aggregates, "a total for each "+w.Hop.Short()) + " of the last " + w.Size.Short()
}

// kept says what aggregates hold: the usual, unless one needs every value.
func kept(aggregates []*Aggregate, usual string) string {
	if slices.ContainsFunc(aggregates, func(a *Aggregate) bool { return agg.Holistic(a.Func) }) {
		return "every value"
	}
	return usual
}

// Split is a step that keeps state, with the keys that split that state.
type Split struct {
	sql.Span
	Name  string
	Node  Node
	Reach value.Duration
	// Bound says in words what limits the state of a key.
	Bound string
	keys  []strand
}
