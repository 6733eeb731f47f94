package op

import (
	"fmt"

	"weir/engine/internal/agg"
	"weir/engine/internal/expr"
	"weir/engine/internal/plan"
	"weir/engine/internal/state"
	"weir/engine/internal/timeline"
	"weir/engine/value"
)

// aggregates is a set of aggregates with the closures that give their arguments.
type aggregates struct {
	*agg.Set
	args  []expr.Eval
	names []string
}

func (l *lane) aggregates(list []*plan.Aggregate, in *stream) *aggregates {
	a := new(aggregates)
	funcs, counts := make([]agg.Func, len(list)), make([]int, len(list))
	for i, member := range list {
		funcs[i], counts[i] = member.Func, len(member.Args)
		a.args, a.names = append(a.args, l.compileAll(member.Args, in)...), append(a.names, l.job.File.Quote(member.Span))
		l.probe("", member.Args[0], in)
	}
	a.Set = agg.NewSet(funcs, counts, func() { l.host.Fail("an aggregate overflows", value.Value{}) })
	return a
}

// load computes the arguments for the current row.
func (a *aggregates) load() {
	for i, eval := range a.args {
		a.Args[i] = eval()
	}
}

func (a *aggregates) describe(q *agg.Queue) (lines []string) {
	if a.Peek(q, timeline.Never) {
		for i, result := range a.Results {
			lines = append(lines, fmt.Sprintf("%s = %.200s so far", a.names[i], value.AppendJSON(nil, result)))
		}
	}
	return lines
}

// grouping is what the windows of one GROUP BY share.
type grouping struct {
	*aggregates
	lane    *lane
	rank    int32
	in, out *stream
	keys    keyer
	// cells are the keys of the row that is leaving, then its window's id.
	cells []value.Value
}

func (l *lane) group(node *plan.Group) *stream {
	in := l.input(node, 0)
	g := &grouping{aggregates: l.aggregates(node.Aggregates, in), lane: l, rank: l.rank(node), in: in,
		keys: newKeyer(l.compileAll(node.Keys, in), false), cells: make([]value.Value, len(node.Keys)+1)}
	g.out = l.origin(node, func(c *plan.Column) *value.Value {
		if c.Index < len(g.cells) {
			return &g.cells[c.Index]
		}
		return &g.Results[c.Index-len(g.cells)]
	})
	pushes := make([]func(), len(node.Windows))
	for i, w := range node.Windows {
		if fingerprint := l.timed(node.Fingerprint(w)); w.Timeout > 0 {
			pushes[i] = newSessions(g, w, uint16(i), fingerprint).push
		} else {
			pushes[i] = newWindow(g, w, uint16(i), fingerprint).push
		}
	}
	in.subscribe(func() {
		if in.row.Retained { // it may be days old
			return
		}
		g.load()
		for _, push := range pushes {
			push()
		}
	})
	return g.out
}

// emit passes on a group's row, whose aggregates are in Results.
func (g *grouping) emit(w *plan.Window, key string, kept []value.Value, row timeline.Row) {
	id := len(g.cells) - 1
	readKey(g.cells[:id], key, kept)
	g.cells[id], row.Label = w.ID, g.lane.label(key)
	*g.out.row = row
	g.out.emit()
}

// published is the times for which a key has given rows: since its line last started, and before that.
type published struct {
	current, former span
	offset          value.Duration // the line's, which changes when it starts again
	// awaited says that running on closed the last window, so more events for it may still come.
	awaited bool
}

type span struct{ from, to value.Time }

func (s span) holds(t value.Time) bool { return s.to > 0 && s.from <= t && t <= s.to }

// note records a row for the times from start to end, and reports whether one was given for start before.
func (p *published) note(line *timeline.Line, start, end value.Time) (again bool) {
	if p.offset != line.Offset {
		p.current, p.former, p.offset = span{}, p.current, line.Offset
	}
	again = p.current.holds(start) || p.former.holds(start)
	if p.current.to == 0 {
		p.current.from = start
	}
	p.current, p.awaited = span{min(p.current.from, start), max(p.current.to, end)}, !line.Settled(end)
	return again
}

// spare reports whether a key with no open window may be forgotten. One that gave rows again and again is
// kept from a flood of new keys for as long as it is in use.
func (p *published) spare(w *plan.Window, idle value.Duration, needed bool) bool {
	unused := idle > 2*w.Size+value.Minute
	if needed {
		return unused || p.current.to.Sub(p.current.from) <= w.Timeout
	}
	return unused && (!p.awaited || idle > 2*w.Size+value.Day)
}

func (p *published) visit(c *state.Codec) {
	for _, t := range []*value.Time{&p.current.from, &p.current.to, &p.former.from, &p.former.to} {
		state.Number(c, t)
	}
	state.Number(c, &p.offset)
	c.Bool(&p.awaited)
}

// roundUp gives the first multiple of step, plus offset, that is not before t.
func roundUp(t value.Time, step, offset value.Duration) value.Time {
	over := value.Duration(t.Add(-offset)) % step
	if over > 0 {
		over -= step
	}
	return t.Add(-over)
}
