package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"weir/engine/sql"
)

// mostCopies and mostValues stop steps that each double their rows, or what is in them, long before a gateway would.
const mostCopies, mostValues = 1 << 16, 1 << 15

// output plans a query whose rows leave the job.
func (p *planner) output(query sql.Query) {
	out := &Output{Span: query.Where()}
	var rows *relation
	switch query := query.(type) {
	case *sql.Select:
		var s scope
		rows, s = p.selection(query, "_meta")
		out.Into, out.Node = query.Into, rows.node
		if query.Alarm != nil {
			out.Alarm = s.alarm(query, rows)
		}
	case *sql.Union:
		for _, term := range query.Selects {
			if out.Into.Text != "" && term.Into.Text != "" && !strings.EqualFold(out.Into.Text, term.Into.Text) {
				p.fault(term.Into.Span, "keep the INTO of the first SELECT", "a UNION has one output")
			}
			out.Into = cmp.Or(out.Into, term.Into)
		}
		rows = p.union(query, "_meta")
		out.Node = rows.node
	}
	if out.Into.Text == "" {
		out.Into.Name = sql.Name{Span: out.Span, Text: "output"}
	} else if out.Into.Quoted {
		p.extension(out.Into.Span, "topics in quotes", "name an output in streams.yaml, and use that name")
	}
	out.Row, out.Columns, out.Open = rows.whole(), rows.names(), rows.open()
	p.Outputs = append(p.Outputs, out)
}

// inner plans a step or a subquery.
func (p *planner) inner(query sql.Query) *relation {
	union, ok := query.(*sql.Union)
	if !ok {
		union = &sql.Union{Selects: []*sql.Select{query.(*sql.Select)}}
	}
	for _, term := range union.Selects {
		if term.Into.Text != "" {
			p.fault(term.Into.Span, "add a SELECT after the WITH list that reads the step and has the INTO", "a step cannot have INTO")
		}
	}
	rows := p.union(union)
	if ok {
		return rows
	}
	// Each computed column is computed once, here, where System.Timestamp() is still the step's.
	project := &Project{Base: p.base(query.Where(), rows.node)}
	return rows.through(project, func(e *Expr) *Expr {
		if e.IsConst() || e.Column != nil {
			return e
		}
		return read(&Column{Node: project, From: []*Expr{e}, Print: PrintOf("computed", e.Print)}, e.Integer)
	})
}

// union plans SELECTs whose rows are merged. Columns match by name, or else by position.
func (p *planner) union(query *sql.Union, reserved ...string) *relation {
	terms := mapAll(query.Selects, func(term *sql.Select) *relation {
		if term.Alarm != nil {
			p.fault(term.Alarm.Span, "make this a step, and put ALARM on a SELECT that reads it", "ALARM cannot be part of a step or a UNION")
		}
		rows, _ := p.selection(term, reserved...)
		return rows
	})
	first := terms[0]
	if len(terms) == 1 {
		return first
	}
	node := &Union{Base: p.base(query.Span, mapAll(terms, func(r *relation) Node { return r.node })...)}
	node.copies = 0
	for _, term := range node.Inputs {
		node.copies += max(1, term.Common().copies)
	}
	if node.copies > mostCopies {
		p.fault(query.Span, "read each step once, or filter it", "this UNION and those before it would repeat every event more than %d times", mostCopies)
		return &relation{node: first.node, faulty: true}
	}
	merge := func(each func(*relation) *Expr) *Expr {
		from := mapAll(terms, func(r *relation) *Expr { return cmp.Or(each(r), &Expr{}) })
		integer := !slices.ContainsFunc(from, func(e *Expr) bool { return !e.Integer })
		return read(&Column{Node: node, From: from, Print: PrintOf("merged", PrintAll(from...))}, integer)
	}
	merged := &relation{node: node, faulty: slices.ContainsFunc(terms, func(r *relation) bool { return r.faulty })}
	if slices.ContainsFunc(terms, (*relation).open) {
		merged.parts = []part{{expr: merge((*relation).whole), field: remember(func(name string, named bool) *Expr {
			return merge(func(r *relation) *Expr { return r.column(name, named) })
		})}}
		return merged
	}
	for i, term := range terms {
		if len(term.parts) != len(first.parts) {
			p.fault(query.Selects[i].Span, "give each the same columns, with NULL AS name where one has no value",
				"the first SELECT of this UNION has %d columns, and this one has %d", len(first.parts), len(term.parts))
			return &relation{node: node, faulty: true}
		}
	}
	for i, column := range first.parts {
		merged.parts = append(merged.parts, part{name: column.name, expr: merge(func(r *relation) *Expr {
			if slices.ContainsFunc(first.parts, func(p part) bool { return r.fixed(p.name) == nil }) {
				return r.parts[i].expr
			}
			return r.fixed(column.name)
		})})
	}
	return merged
}

// selection plans a SELECT up to HAVING, and gives the scope in which that is bound. No column takes a
// reserved name.
func (p *planner) selection(query *sql.Select, reserved ...string) (*relation, scope) {
	s := p.from(query)
	node := s.in("WHERE").filter(s.from.last(), query.Filter)
	if len(query.GroupBy) > 0 {
		s.grouping = s.in("GROUP BY").groupBy(query, node, s.from.partition)
		node = s.grouping.after
	}
	if query.Alarm != nil {
		reserved = append(reserved, "alarm")
	}
	rows := s.in("SELECT").selectList(query, reserved)
	s.warnOfAliases(query)
	s.selected = rows
	rows.node = s.in("HAVING").filter(node, query.Having)
	return rows, s
}

func (s scope) filter(input Node, condition sql.Expr) Node {
	if condition == nil {
		return input
	}
	f := &Filter{Base: s.base(condition.Where(), input), Clause: s.clause, Condition: s.grouped(s.bind(condition))}
	f.Print, f.copies = PrintOf("filter", f.Print, f.Condition.Print), 0
	return f
}

func (s scope) selectList(query *sql.Select, reserved []string) *relation {
	names := columnNames(query.Items, reserved)
	rows := &relation{}
	for i, item := range query.Items {
		star, ok := item.Expr.(*sql.Star)
		if !ok {
			rows.parts = append(rows.parts, part{name: names[i], expr: s.grouped(s.bind(item.Expr))})
			continue
		}
		if star.Of == nil && slices.ContainsFunc(query.Joins, func(j *sql.Join) bool { return j.Apply == nil }) {
			first := s.sources[0]
			s.fault(star.Span, "say whose columns, for example: "+cmp.Or(first.alias, first.name)+".*", "* alone cannot be used with a join")
		}
		for _, p := range s.star(star) {
			if p.field == nil && slices.ContainsFunc(slices.Concat(names, reserved), func(name string) bool { return strings.EqualFold(name, p.name) }) {
				continue
			}
			if p.expr = s.grouped(p.expr.at(star.Span)); s.grouping != nil && p.field != nil {
				p = fieldsOf(p.expr)
			}
			rows.parts = append(rows.parts, p)
		}
		rows.faulty = slices.ContainsFunc(s.sources, func(src *source) bool { return src.faulty })
	}
	if rows.parts = distinct(rows.parts); rows.whole().values > mostValues {
		s.fault(query.Span, "select only the columns that are needed", "each row would hold more than %d values, with those of the rows inside it", mostValues)
		return &relation{faulty: true}
	}
	return rows
}

// columnNames gives each item but * a name of its own. Aliases choose first, and a clash adds a number.
func columnNames(items []sql.Item, reserved []string) []string {
	names := make([]string, len(items))
	taken := map[string]int{}
	for _, name := range reserved {
		taken[name] = 1
	}
	take := func(i int, name string) {
		for names[i] = name; taken[fold(names[i])] > 0; names[i] = fmt.Sprintf("%s_%d", name, taken[fold(name)]) {
			taken[fold(name)]++
		}
		taken[fold(names[i])] = 1
	}
	for i, item := range items {
		if item.Alias.Text != "" {
			take(i, item.Alias.Text)
		}
	}
	for i, item := range items {
		if item.Alias.Text != "" || isStar(item.Expr) {
			continue
		}
		name := lastName(item.Expr)
		switch e := item.Expr.(type) {
		case *sql.Member:
			name = e.Name.Text
		case *sql.Variable:
			name = e.Text
		case *sql.Call:
			name = e.Name.Text[strings.LastIndexByte(e.Name.Text, '.')+1:]
		}
		take(i, cmp.Or(name, fmt.Sprintf("column%d", i+1)))
	}
	return names
}

// warnOfAliases points out an alias in WHERE or GROUP BY, where it silently reads a field that is probably absent.
func (s scope) warnOfAliases(query *sql.Select) {
	var visit func(e sql.Expr, clause string)
	visit = func(e sql.Expr, clause string) {
		if op, ok := e.(*sql.Operation); ok {
			for _, arg := range op.Args {
				visit(arg, clause)
			}
		}
		name, bare := bareName(e)
		if !bare {
			return
		}
		for _, item := range query.Items {
			if strings.EqualFold(item.Alias.Text, name.Text) && !strings.Contains(fold(s.File.Quote(item.Expr.Where())), fold(name.Text)) {
				if _, certain := s.column(name, false); !certain {
					s.warn(name.Span, "test the alias in HAVING, or repeat its expression here", "%s reads the event's field %s, not the alias", clause, name.Text)
				}
			}
		}
	}
	visit(query.Filter, "WHERE")
	for _, key := range query.GroupBy {
		visit(key, "GROUP BY")
	}
}
