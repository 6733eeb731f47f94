package op

import (
	"slices"

	"weir/engine/internal/expr"
	"weir/engine/internal/plan"
)

// probe is a place where somebody may later want to look: a condition, or with no clause, a quantity that
// the rule aggregates or looks back on. It costs nothing until then.
type probe struct {
	clause string
	expr   *plan.Expr
	lane   *lane
	on     *stream
}

func (l *lane) probe(clause string, e *plan.Expr, on *stream) {
	if e != nil && !e.IsConst() {
		l.probes = append(l.probes, probe{clause, e, l, on})
	}
}

// tap has look called for each row, before the operators that consume it.
func (s *stream) tap(look func()) { s.consumers = slices.Insert(s.consumers, 0, look) }

// compile makes a second closure for a part of the probe's expression, which counts nothing.
func (p probe) compile(e *plan.Expr) expr.Eval {
	env := *p.on.env
	env.Fail = plan.Quiet().Fail
	return plan.Compile(e, &env, p.lane.cell).Eval
}
