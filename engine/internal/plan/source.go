package plan

import (
	"maps"
	"slices"
	"strings"

	"weir/engine/spell"
	"weir/engine/sql"
	"weir/engine/value"
)

func (p *planner) declare(d *sql.Declaration) {
	name := fold(d.Name.Text)
	if p.declared[name] != nil {
		p.fault(d.Name.Span, "keep one CREATE TABLE for it", "%s is declared twice", d.Name.Text)
	}
	if !p.catalog.Open && p.catalog.Inputs[name] == nil && p.catalog.Tables[name] == nil {
		p.warn(d.Name.Span, spell.Remedy(d.Name.Text, p.streamNames(), "CREATE TABLE gives the types of an input or a table"),
			"no input or table is named %s, so this declares nothing", d.Name.Text)
	}
	p.declared[name] = d
}

func (p *planner) streamNames() []string {
	names := slices.Collect(maps.Keys(p.steps))
	for _, input := range p.catalog.Inputs {
		names = append(names, input.Name)
	}
	for _, table := range p.catalog.Tables {
		names = append(names, table.Name)
	}
	slices.Sort(names)
	return names
}

// stream plans a source that is no table.
func (p *planner) stream(from *sql.Source) *source {
	s := newSource(from)
	step := p.steps[fold(from.Stream.Text)]
	switch {
	case from.Subquery != nil:
		s.relation = p.inner(from.Subquery)
	case step != nil && !from.Stream.Quoted:
		s.relation = step
	default:
		s.relation = p.scan(from, s)
		return s
	}
	if from.TimestampBy != nil {
		p.fault(from.TimestampBy.Where(), "move it to the FROM that reads the input", "TIMESTAMP BY applies to an input, and this is a step")
	}
	return s
}

func (p *planner) input(stream sql.Stream) *Input {
	name := fold(stream.Text)
	input := p.catalog.Inputs[name]
	if stream.Quoted {
		p.extension(stream.Span, "topics in quotes", "name an input in streams.yaml, and use that name")
		name, input = "'"+stream.Text, p.catalog.Topics[stream.Text]
	}
	switch {
	case input != nil:
	case p.later[name]:
		p.fault(stream.Span, "move that step up in the WITH list", "step %s is used before it is defined", stream.Text)
	case p.catalog.Tables[name] != nil:
		p.fault(stream.Span, "read a stream here, and JOIN the table to it", "%s is a table, not a stream", stream.Text)
	case p.catalog.Open:
		if p.unknown[name] == nil {
			p.unknown[name] = &Input{Name: stream.Text}
		}
		input = p.unknown[name]
	default:
		p.fault(stream.Span, spell.Remedy(stream.Text, p.streamNames(), "add it under inputs in streams.yaml, or write a topic in quotes: FROM 'sensors/#'"),
			"no input or step is named %s", stream.Text)
	}
	return input
}

// scan plans the reading of an input. Sources that date its events alike share one scan.
func (p *planner) scan(from *sql.Source, s *source) *relation {
	input := p.input(from.Stream)
	known := input != nil
	if known {
		add(&p.Inputs, input)
	} else {
		input = &Input{}
	}
	scan := &Scan{Base: p.base(from.Span), Input: input, columns: map[string]*Column{}}
	scan.Scans = []*Scan{scan}
	if d := p.declared[fold(input.Name)]; d != nil {
		for _, c := range d.Columns {
			column := scan.field([]string{c.Name.Text}, false).Column
			if scan.Declared = append(scan.Declared, Declared{column, c.Kind}); c.Kind == value.KindDatetime {
				p.dated(column, c.Name.Span)
			}
		}
	}
	s.relation = scan.relation()
	if from.TimestampBy != nil {
		scope := scope{planner: p, sources: []*source{s}, clause: "TIMESTAMP BY"}
		scan.Time, scan.Over = scope.bind(from.TimestampBy), mapAll(from.Over, scope.bind)
	}
	scan.Print = PrintOf("scan "+fold(input.Name), PrintAll(scan.Time), PrintAll(scan.Over...))
	if earlier := p.scans[scan.Print.Exact]; earlier != nil && earlier.Input == input {
		scan = earlier
	}
	p.scans[scan.Print.Exact] = scan
	r := scan.relation()
	r.faulty = !known
	return r
}

func (s *Scan) relation() *relation {
	return &relation{node: s, parts: []part{{
		expr:  s.field([]string{partName(WholeEvent)}, false),
		field: func(name string, named bool) *Expr { return s.field([]string{name}, named) },
	}}}
}

// partName gives the name by which a Part of an event is asked for. No query can spell it.
func partName(part Part) string { return string([]byte{0, byte(part)}) }

func (s *Scan) field(path []string, named bool) *Expr {
	key := fold(strings.Join(path, "\x01"))
	c := s.columns[key]
	if c == nil {
		c = &Column{Node: s, Print: PrintOf("field " + key), Path: path}
		if len(key) == 2 && key[0] == 0 {
			c.Part, c.Path = Part(key[1]), nil
		}
		s.columns[key] = c
	}
	c.Named = c.Named || named
	return read(c, slices.Contains(s.Declared, Declared{c, value.KindInt}))
}

// table gives the table that a source names, with the types that CREATE TABLE gives it, or nil.
func (p *planner) table(name sql.Name) *Table {
	table := p.catalog.Tables[fold(name.Text)]
	if table == nil || p.steps[fold(name.Text)] != nil {
		return nil
	}
	if i := slices.IndexFunc(p.Tables, func(t *Table) bool { return t.Name == table.Name }); i >= 0 {
		return p.Tables[i]
	}
	if d := p.declared[fold(name.Text)]; d != nil {
		table = p.typed(table, d)
	}
	p.Tables = append(p.Tables, table)
	return table
}

// typed copies a table with its declared columns converted, leaving out the rows in which one does not.
func (p *planner) typed(table *Table, d *sql.Declaration) *Table {
	typed := &Table{Name: table.Name, Columns: slices.Clone(table.Columns)}
	places := mapAll(d.Columns, func(c sql.TypedName) int {
		if i := columnOf(table, c.Name.Text); i < 0 {
			typed.Columns = append(typed.Columns, c.Name.Text)
		} else if c.Kind == value.KindDatetime {
			p.checkDates(table, i, c.Name.Span)
		}
		return columnOf(typed, c.Name.Text)
	})
	warned := false
rows:
	for n, original := range table.Rows {
		row := make([]value.Value, len(typed.Columns))
		copy(row, original)
		for i, c := range d.Columns {
			converted, ok := value.Cast(row[places[i]], c.Kind, nil, 0)
			if !ok && !row[places[i]].IsNull() {
				if !warned {
					p.warn(c.Name.Span, "correct the table, or declare another type",
						"row %d of %s, and any like it, is left out: %.40q is no %v", n+1, table.Name, row[places[i]].String(), c.Kind)
				}
				warned = true
				continue rows
			}
			row[places[i]] = converted
		}
		typed.Rows = append(typed.Rows, row)
	}
	return typed
}

// dated follows a column that is converted to a datetime back to the fields and the tables that it comes from.
func (p *planner) dated(c *Column, at sql.Span) {
	if c == nil || c.dated {
		return
	}
	c.dated = true
	if scan, ok := c.Node.(*Scan); ok && len(c.Path) == 1 {
		scan.Dates = append(scan.Dates, c.Path[0])
	} else if lookup, ok := c.Node.(*Lookup); ok {
		p.checkDates(lookup.Table, c.Index, at)
	}
	for _, from := range c.From {
		p.dated(from.Column, at)
	}
}

// checkDates refuses a spreadsheet's count of days, and 20260310, which as epochs would be times before 1974.
func (p *planner) checkDates(table *Table, column int, at sql.Span) {
	for _, row := range table.Rows {
		if n, _ := row[column].AsFloat(); n >= 1e4 && n < 1e8 {
			p.fault(at, "format that column as dates, such as 2026-03-10 08:15, and save the table again",
				"column %s of table %s holds the number %v, which as a datetime would count seconds from 1970", table.Columns[column], table.Name, row[column])
			return
		}
	}
}

func columnOf(table *Table, name string) int {
	return slices.IndexFunc(table.Columns, func(column string) bool { return strings.EqualFold(column, name) })
}

// tableRelation gives the columns of a table, as a node provides them. A table with no rows may have any.
func (p *planner) tableRelation(node Node, table *Table) *relation {
	r := &relation{node: node}
	var declared []sql.TypedName
	if d := p.declared[fold(table.Name)]; d != nil {
		declared = d.Columns
	}
	column := func(name string, index int) *Expr {
		integer := slices.ContainsFunc(declared, func(c sql.TypedName) bool { return strings.EqualFold(c.Name.Text, name) && c.Kind == value.KindInt })
		return read(&Column{Node: node, Index: index, Print: PrintOf("cell "+fold(name), node.Common().Print)}, integer)
	}
	for i, name := range table.Columns {
		r.parts = append(r.parts, part{name: name, expr: column(name, i)})
	}
	if len(table.Rows) == 0 {
		r.parts = append(r.parts, part{expr: constant(value.Value{}), field: remember(func(name string, _ bool) *Expr { return column(name, -1) })})
	}
	return r
}
