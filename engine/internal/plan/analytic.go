package plan

import (
	"slices"

	"weir/engine/sql"
	"weir/engine/value"
)

// analytic binds a function that looks back from each row.
func (s scope) analytic(c *sql.Call) *Expr {
	if s.from == nil {
		return s.fault(c.Span, "compute it in an earlier step of a WITH list", "%s cannot be used inside %s", c.Name.Text, s.clause)
	}
	over := c.Over
	if over == nil {
		over = &sql.Over{}
	}
	inner := s.in(c.Name.Text)
	inner.from = nil
	f := &Call{Span: c.Span, Name: c.Name.Text, Keys: mapAll(over.PartitionBy, inner.bind), When: inner.bind(over.When)}
	f.Limit = s.duration(over.Limit, "the time limit")
	f.Keys = append(f.Keys, s.from.partition...)
	if f.Limit > longestWindow {
		s.extension(over.Limit.Span, "time limits of more than 7 days", "use a shorter one")
	}
	integer, ok := inner.analyticArgs(c, f)
	switch isFirst := fold(f.Name) == "isfirst"; {
	case !isFirst && over.Limit == nil:
		return s.fault(c.Span, "add one, for example: LIMIT DURATION(hour, 1)", "%s needs a time limit", c.Name.Text)
	case isFirst && over.Limit != nil || f.Aggregate == nil && ok && (over.OrderBy != nil || c.Distinct):
		return s.fault(c.Span, "remove it", "%s has a clause that it does not take", c.Name.Text)
	case !ok:
		return &Expr{faulty: true}
	case s.grouping != nil:
		s.extension(c.Span, "analytic functions over the groups of the same SELECT", "group in one step, and look back in the next")
		f.rewrite(s.grouped)
		return s.grouping.after.attach(f, integer)
	}
	return s.from.place(len(s.from.stages)-1, f, integer)
}

// analyticArgs binds the arguments of f, and says whether it gives a bigint.
func (s scope) analyticArgs(c *sql.Call, f *Call) (integer, ok bool) {
	args := c.Args
	switch fold(f.Name) {
	case "isfirst":
		ok = s.arity(c, 2, 2)
		if ok {
			f.Limit = s.length(s.unit(args[0]), args[1], "the interval", longestWindow)
		}
		return true, ok
	case "lag":
		f.Offset, ok = 1, s.arity(c, 1, 3)
		if ok && len(args) > 1 {
			f.Offset = s.count(args[1], "the offset", 1, 100_000)
			args = slices.Delete(slices.Clone(args), 1, 2)
		}
	case "last":
		ok = s.arity(c, 1, 2)
	default:
		f.Aggregate, integer = s.aggregate(c)
		if name := fold(f.Name); c.Distinct || !slices.Contains([]string{"sum", "avg", "min", "max", "count", "collect", "topone", "collecttop"}, name) {
			s.extension(c.Span, "trailing form of this aggregate", "use GROUP BY with a sliding window")
		}
		return integer, f.Aggregate != nil
	}
	if !ok {
		return false, false
	}
	if isStar(args[0]) {
		f.Value = s.row(args[0])
	} else {
		f.Value = s.bind(args[0])
	}
	f.Default = constant(value.Value{})
	if len(args) > 1 {
		f.Default = s.bind(args[1])
	}
	return f.Value.Integer && (f.Default.Integer || len(args) == 1), true
}

// rewrite replaces each of the call's expressions.
func (f *Call) rewrite(replace func(*Expr) *Expr) {
	f.Keys = mapAll(f.Keys, replace)
	for _, e := range []**Expr{&f.When, &f.Value, &f.Default} {
		if *e != nil {
			*e = replace(*e)
		}
	}
	if f.Aggregate != nil {
		f.Aggregate.Args = mapAll(f.Aggregate.Args, replace)
	}
}

// uses reports whether any column that the call reads passes the test.
func (f *Call) uses(test func(*Column) bool) (found bool) {
	f.rewrite(func(e *Expr) *Expr {
		found = found || e.uses(test)
		return e
	})
	return found
}

// attach adds a call to the node, unless it has an equal one, and gives its result.
func (a *Analytic) attach(f *Call, integer bool) *Expr {
	// History stays true when the time limit, the offset or the default is edited.
	how := incidental(PrintOf("", number(f.Limit), number(f.Offset), PrintAll(f.Default)))
	if f.Aggregate != nil {
		how = PrintOf("", how, f.Aggregate.Print, PrintAll(f.Aggregate.Args...))
	} else if f.Value == nil {
		how = number(f.Limit)
	}
	f.Print = PrintOf("analytic "+fold(f.Name), a.Print, PrintAll(f.Keys...), PrintAll(f.When, f.Value), how)
	i := slices.IndexFunc(a.Calls, func(other *Call) bool { return other.Print == f.Print })
	if i < 0 {
		i = len(a.Calls)
		a.Calls = append(a.Calls, f)
	}
	e := read(&Column{Node: a, Index: i, Print: f.Print}, integer)
	if f.Aggregate != nil {
		e.values = f.Aggregate.Args[0].values
	} else if f.Value != nil {
		e.values = f.Value.values
	}
	return e
}
