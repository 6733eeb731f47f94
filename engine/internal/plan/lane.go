package plan

import (
	"cmp"
	"slices"

	"weir/engine/value"
)

// Lane is the outputs of a job that share their timelines. A step runs once for each lane that reads it.
type Lane struct {
	Print   Print
	Outputs []*Output
	// Scans are those whose events are put in order. Any other scan's events just keep their time.
	Scans []*Scan
	// Keys gives each of those scans the same number of expressions, whose values choose an event's timeline.
	Keys map[*Scan][]*Expr
	// Labels are the expressions by which people tell a scan's events apart: the keys of its first stateful step.
	Labels map[*Scan][]*Expr
	// Joined says that keys are compared as a join compares them, so that "7" is 7.
	Joined bool
	// Memory is the furthest that any step looks back.
	Memory value.Duration
}

// EventTime reports whether the lane has timelines of its own, rather than following the gateway's clock.
func (l *Lane) EventTime() bool {
	return slices.ContainsFunc(l.Scans, func(s *Scan) bool { return s.Time != nil })
}

// KeyedScan gives a scan of an output's lane whose keys the query spells.
func (o *Output) KeyedScan() *Scan {
	if len(o.Splits) > 0 {
		return o.Splits[0].Node.Common().Scans[0]
	}
	return o.Lane.Scans[0]
}

// assignLanes gives each output the timelines that its stateful steps allow.
func (p *planner) assignLanes() {
	for _, out := range p.Outputs {
		lane := p.laneOf(out)
		if i := slices.IndexFunc(p.Lanes, func(other *Lane) bool { return other.Print == lane.Print }); i >= 0 {
			p.Lanes[i].Memory = max(p.Lanes[i].Memory, lane.Memory)
			lane = p.Lanes[i]
		} else {
			p.Lanes = append(p.Lanes, lane)
		}
		out.Lane, lane.Outputs = lane, append(lane.Outputs, out)
	}
}

func (p *planner) laneOf(out *Output) *Lane {
	lane := &Lane{Keys: map[*Scan][]*Expr{}, Labels: map[*Scan][]*Expr{}}
	out.Splits, lane.Joined = p.splits(out)
	stateful := func(scan *Scan) bool {
		return slices.ContainsFunc(out.Splits, func(s Split) bool { return slices.Contains(s.Node.Common().Scans, scan) })
	}
	for _, scan := range out.Node.Common().Scans {
		if scan.Time != nil && scan.Input.HasPolicy || stateful(scan) {
			lane.Scans = append(lane.Scans, scan)
		}
	}
	keys := p.declaredKeys(lane.Scans, out.Splits)
	if keys == nil {
		keys = commonKeys(out.Splits)
	}
	keys = slices.DeleteFunc(keys, func(key strand) bool {
		return slices.ContainsFunc(lane.Scans, func(scan *Scan) bool { return key[scan] == nil && stateful(scan) })
	})
	parts := []Print{flag(lane.Joined)}
	for _, scan := range lane.Scans {
		// A stateless term of a UNION has no part in the keys, so its events share a timeline of their own.
		lane.Keys[scan] = mapAll(keys, func(key strand) *Expr { return cmp.Or(key[scan], constant(value.Text("\x00"))) })
		parts = append(parts, scan.Print, PrintAll(lane.Keys[scan]...))
	}
	for _, split := range slices.Backward(out.Splits) {
		lane.Memory = max(lane.Memory, split.Reach)
		for _, scan := range split.Node.Common().Scans {
			labels := mapAll(split.keys, func(key strand) *Expr { return key[scan] })
			if len(keys) > 0 {
				labels = lane.Keys[scan]
			}
			lane.Labels[scan] = slices.DeleteFunc(labels, func(e *Expr) bool { return e == nil })
		}
	}
	lane.Print = PrintOf("lane", parts...)
	return lane
}

// declaredKeys gives the keys of TIMESTAMP BY … OVER, and checks that they split every stateful step.
func (p *planner) declaredKeys(scans []*Scan, splits []Split) []strand {
	i := slices.IndexFunc(scans, func(s *Scan) bool { return len(s.Over) > 0 })
	if i < 0 {
		return nil
	}
	over := scans[i].Over
	keys := mapAll(over, func(*Expr) strand { return strand{} })
	for _, scan := range scans {
		if len(scan.Over) != len(over) {
			p.fault(scan.Span, "give every input of the SELECT an OVER with as many keys, or none", "this input's timelines differ from the other's")
			return nil
		}
		for k, key := range scan.Over {
			keys[k][scan] = key
		}
	}
	for _, split := range splits {
		for k, key := range keys {
			if !slices.ContainsFunc(split.keys, func(own strand) bool { return key.with(own) != nil }) {
				text := p.File.Quote(over[k].Span)
				p.fault(split.Span, "make "+text+" one of its keys, or remove OVER", "each %s has its own timeline, and %s mixes them", text, split.Name)
			}
		}
	}
	return keys
}

// commonKeys finds the keys that split all of the steps.
func commonKeys(splits []Split) []strand {
	const most = 8
	if len(splits) == 0 {
		return nil
	}
	common := []strand{{}}
	for _, split := range splits {
		var narrowed []strand
		for _, key := range common {
			for _, own := range split.keys {
				if both := key.with(own); both != nil && len(narrowed) < most && !slices.ContainsFunc(narrowed, both.same) {
					narrowed = append(narrowed, both)
				}
			}
		}
		common = narrowed
	}
	return common
}
