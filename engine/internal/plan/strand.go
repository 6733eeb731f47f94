package plan

import (
	"cmp"
	"maps"
	"slices"
)

// strand says which expression of each scan's events a key is equal to. Below a join it may name one side only.
type strand map[*Scan]*Expr

// with joins two strands, unless they disagree.
func (s strand) with(other strand) strand {
	if s == nil || other == nil {
		return nil
	}
	joined := maps.Clone(s)
	for scan, e := range other {
		if s[scan] != nil && s[scan].Print.Exact != e.Print.Exact {
			return nil
		}
		joined[scan] = e
	}
	return joined
}

func (s strand) same(other strand) bool { return len(s) == len(other) && len(s.with(other)) == len(s) }

func (s strand) sameScans(other strand) bool {
	return maps.EqualFunc(s, other, func(_, _ *Expr) bool { return true })
}

// trace follows an expression back to the scans. It is nil if the events alone do not settle its value.
func (p *planner) trace(e *Expr) strand {
	if e.Column != nil {
		if _, done := p.traces[e.Column]; !done {
			p.traces[e.Column] = p.traceColumn(e)
		}
		return p.traces[e.Column]
	}
	var scans strand
	args := make([]strand, len(e.Args))
	for i, arg := range e.Args {
		if arg.IsConst() {
			continue
		}
		args[i] = p.trace(arg)
		if args[i] == nil || scans != nil && !scans.sameScans(args[i]) {
			return nil
		}
		scans = args[i]
	}
	traced := maps.Clone(scans)
	for scan := range scans {
		inlined := slices.Clone(e.Args)
		for i := range inlined {
			inlined[i] = cmp.Or(args[i][scan], inlined[i])
		}
		// Steps that each use the last one's column twice would double the expression every time.
		traced[scan] = call(e.Func, inlined...).at(e.Span)
		if traced[scan].size > 200 {
			return nil
		}
	}
	return traced
}

func (p *planner) traceColumn(e *Expr) strand {
	c := e.Column
	switch node := c.Node.(type) {
	case *Scan:
		return strand{node: e}
	case *Lookup:
		if i := slices.IndexFunc(node.TableKeys, func(key *Expr) bool { return key.Column == c }); i >= 0 && !node.Outer {
			return p.trace(node.Keys[i])
		}
	case *Join:
		if node.Outer && c.Index == 1 {
			return nil
		}
	}
	if len(c.From) == 0 {
		return nil
	}
	traced := strand{}
	for _, from := range c.From {
		traced = traced.with(p.trace(from))
	}
	return traced
}
