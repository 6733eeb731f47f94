package timeline

import "weir/engine/value"

// Policy says what becomes of an input's events that are out of order, late or early.
type Policy struct {
	// Explicit says that the user set any of these, which gives even stateless SELECTs a timeline.
	Explicit   bool
	OutOfOrder value.Duration
	// Late is how long before its arrival an event may be dated, if LimitLate is set.
	Late      value.Duration
	LimitLate bool
	Early     value.Duration
	Drop      bool
}

// Stamp is the time that an event claims. A local time in a repeated hour has two readings.
type Stamp struct {
	First, Second value.Time
	Readable      bool
}

// Settle chooses between two readings of a local time, given the time before it and the time of arrival.
func (s Stamp) Settle(previous, arrival value.Time) value.Time {
	const near = 10 * value.Minute
	if s.First != s.Second && (previous.Sub(s.First) > near && s.Second.Sub(previous) > -near || distance(s.Second, arrival) < near) {
		return s.Second
	}
	return s.First
}

func distance(a, b value.Time) value.Duration { return max(a.Sub(b), b.Sub(a)) }

// Incident is something unusual about an event's time.
type Incident uint8

const (
	NoTime Incident = iota
	OutOfOrder
	Late
	Odd
	Dropped
	RunPast
	Restarted
)

// Report describes an incident: an event of a key claimed one time when its line was at another.
type Report struct {
	Incident
	Key           string
	Claimed, Line value.Time
}

// date applies the source's policy to an event, and gives the time that it takes, unless it is discarded.
func (l *Line) date(source *Source, stamp Stamp, retained bool) (t value.Time, keep bool) {
	set, s, policy := l.set, &l.sides[source.index], &source.Policy
	arrival := set.Wall.Now
	t = stamp.Settle(s.newest, arrival)
	present := s.present(set.Clock.Now)
	if !stamp.Readable {
		if s.stage == unheard {
			present = arrival
			l.start(s, arrival, provisional)
		}
		return present, l.amend(policy, NoTime, 0, present)
	}
	if limit := arrival.Add(-policy.Late); policy.LimitLate && t < limit {
		if !l.amend(policy, Late, t, limit) {
			return 0, false
		}
		t = limit
	}
	if s.stage < started {
		// A clock that is out of reach ahead of both the gateway's and another side's must not drag the line there.
		for i := range l.sides {
			other := &l.sides[i]
			switch reached := other.present(set.Clock.Now); {
			case other.stage < started:
			case t.Sub(max(reached, arrival)) > reach:
				return reached, l.amend(policy, Odd, t, reached)
			case reached.Sub(max(t, arrival)) > reach && !retained:
				l.report(Restarted, t, reached)
				l.restart(reached, t)
			}
		}
		return l.begin(s, policy, t, present, retained), true
	}

	limit, steady := s.limit(source), arrival.Add(-set.Wall.Line.Offset)
	ahead := t >= limit && t.Sub(arrival) > max(0, s.lead-set.Wall.Line.Offset)+policy.Early
	if ahead || t < limit.Add(-policy.Early) {
		if !retained && s.countOdd(ahead) && (!set.Shared || distance(t, arrival) < distance(present, arrival)) {
			l.report(Restarted, t, present)
			l.restart(present, t)
			l.start(s, t, started)
			return t, true
		}
		s.stage = running
		return present, l.amend(policy, Odd, t, present)
	}
	s.stage, s.odd = running, 0
	if t < limit {
		if !l.amend(policy, OutOfOrder, t, limit) {
			return 0, false
		}
		t = limit
	} else if !retained {
		if reached := limit.Add(present.Sub(s.newest)); reached > t {
			l.report(RunPast, t, reached)
		}
		s.learn(source, t, set.Clock.Now)
	}
	s.accept(source, t, set.Clock.Now, steady)
	return t, true
}

// begin dates an event on a side that has no real time yet. A retained event may be days old, so it says
// nothing sure about the sensor's clock.
func (l *Line) begin(s *side, policy *Policy, t, present value.Time, retained bool) value.Time {
	if retained {
		if s.stage == provisional {
			t = max(t, present)
		}
		l.start(s, t, provisional)
		return t
	}
	if s.stage == provisional && len(l.sides) == 1 && t < present.Add(-policy.OutOfOrder-policy.Early) {
		l.restart(present, t)
	}
	l.start(s, t, started)
	return t
}

func (l *Line) start(s *side, t value.Time, at stage) {
	now, arrival := l.set.Clock.Now, l.set.Wall.Now.Add(-l.set.Wall.Line.Offset)
	*s = side{newest: t, heard: now, arrived: arrival, lead: t.Sub(arrival), stage: at}
}

// amend reports an event that cannot keep its time, and whether the policy keeps it.
func (l *Line) amend(policy *Policy, incident Incident, claimed, given value.Time) (keep bool) {
	l.report(incident, claimed, given)
	if policy.Drop {
		l.report(Dropped, claimed, given)
	}
	return !policy.Drop
}

func (l *Line) report(incident Incident, claimed, line value.Time) {
	l.set.Report(Report{incident, l.entry.Key, claimed, line})
}

// creditOutage lets the quiet sides of a join make up for time that the agent was not waiting, as far as
// the busy side has come. Otherwise an outage would delay the join by its length until they next spoke.
func (l *Line) creditOutage(busy *side) {
	now := l.set.Clock.Now
	for i := range l.sides {
		if s := &l.sides[i]; s.stage >= started && s.ran(now) > value.Minute {
			quiet := min(busy.arrived.Sub(s.arrived), busy.newest.Sub(s.newest))
			s.heard = min(s.heard, now.Add(-quiet))
		}
	}
}
