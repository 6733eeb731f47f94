package op

import (
	"fmt"
	"slices"
	"strings"

	"weir/engine/internal/expr"
	"weir/engine/internal/plan"
	"weir/engine/internal/timeline"
	"weir/engine/value"
)

// Series is a quantity that a rule compares, aggregates or looks back on.
type Series struct {
	Name       string
	Thresholds []float64
	// LimitOf names the series that this one, which comes from a table, is compared with.
	LimitOf string

	spelling string
	lane     *lane
	output   int // the SELECT in which it is written, or -1 for a step
}

type plotter struct {
	rule *Rule
	read func(series int, row *timeline.Row, v float64)
	list []Series
}

// Plot finds the rule's series, and has read called with each of their values from now on.
func (r *Rule) Plot(read func(series int, row *timeline.Row, v float64)) []Series {
	r.labelRows()
	pl := &plotter{rule: r, read: read}
	for _, p := range r.probes {
		if p.clause == "" {
			pl.add(p, p.expr, "")
			continue
		}
		p.expr.Walk(func(e *plan.Expr) bool {
			compares := e.Is("<", "<=", ">", ">=", "BETWEEN") || e.Is("=", "<>", "IN") && slices.ContainsFunc(e.Args, isConstNumber)
			if compares {
				pl.comparison(p, e.Args)
			}
			return !compares
		})
	}
	for _, a := range r.Alarms {
		if a.silence() {
			series := len(pl.list)
			pl.list = append(pl.list, Series{Name: pl.uniqueName("heard", a.Start)})
			a.in.tap(func() { read(series, a.in.row, 1) })
		}
	}
	return pl.list
}

func isConstNumber(e *plan.Expr) bool {
	return e.IsConst() && !e.Const.IsNull() && e.Const.Kind() <= value.KindFloat
}

// comparison plots each measured side, with the others as its thresholds.
func (pl *plotter) comparison(p probe, sides []*plan.Expr) {
	for _, side := range sides {
		if !isMeasured(side) {
			continue
		}
		i := pl.add(p, side, "")
		for _, other := range sides {
			if v, ok := other.Const.AsFloat(); ok && !slices.Contains(pl.list[i].Thresholds, v) {
				pl.list[i].Thresholds = append(pl.list[i].Thresholds, v)
			} else if !other.IsConst() && !isMeasured(other) {
				pl.add(p, other, pl.list[i].Name)
			}
		}
	}
}

// isMeasured reports whether e depends on more than constants and tables.
func isMeasured(e *plan.Expr) bool {
	if c := e.Column; c != nil {
		_, fromTable := c.Node.(*plan.Lookup)
		return !fromTable && (len(c.From) == 0 || slices.ContainsFunc(c.From, isMeasured))
	}
	return e.RowTime || slices.ContainsFunc(e.Args, isMeasured)
}

// add gives the index of e's series. Two SELECTs may mean different things by one name, so they share only
// what a step before them plots.
func (pl *plotter) add(p probe, e *plan.Expr, limitOf string) int {
	if e.Is("number") {
		e = e.Args[0]
	}
	// What LAG gives is what its argument was, which has a series of its own.
	if c := e.Column; c != nil {
		if node, ok := c.Node.(*plan.Analytic); ok && node.Calls[c.Index].Value != nil {
			e = node.Calls[c.Index].Value
		}
	}
	job := pl.rule.job
	s := Series{LimitOf: limitOf, spelling: job.File.Quote(e.Span), lane: p.lane}
	s.output = slices.IndexFunc(job.Outputs, func(out *plan.Output) bool { return out.Start <= e.Start && e.Start < out.End })
	i := slices.IndexFunc(pl.list, func(known Series) bool {
		return strings.EqualFold(known.spelling, s.spelling) && known.LimitOf == limitOf && known.lane == s.lane &&
			(known.output == s.output || known.output < 0)
	})
	if i >= 0 {
		return i
	}
	s.Name = pl.uniqueName(s.spelling, e.Start)
	i = len(pl.list)
	pl.list = append(pl.list, s)
	eval, selectors := p.compile(e), p.selectors()
	p.on.tap(func() {
		if v, ok := eval().AsFloat(); ok && !slices.ContainsFunc(selectors, func(passes expr.Eval) bool { return !passes().True() }) {
			pl.read(i, p.on.row, v)
		}
	})
	return i
}

func (pl *plotter) uniqueName(name string, offset int) string {
	unique := name
	for n := 1; slices.ContainsFunc(pl.list, func(s Series) bool { return strings.EqualFold(s.Name, unique) }); n++ {
		line, _ := pl.rule.job.File.Position(offset)
		unique = fmt.Sprintf("%s (line %d)%s", name, line, strings.Repeat("′", n-1))
	}
	return unique
}

// selectors are the tests in a WHERE, such as name = 'temperature', that say which rows a number is read from.
func (p probe) selectors() (tests []expr.Eval) {
	for _, e := range p.expr.Conjuncts() {
		if p.clause == "WHERE" && e.Is("=", "IN", "LIKE") &&
			slices.ContainsFunc(e.Args, func(arg *plan.Expr) bool { return arg.Const.Kind() == value.KindText }) {
			tests = append(tests, p.compile(e))
		}
	}
	return tests
}
