package timeline

import (
	"weir/engine/internal/state"
	"weir/engine/value"
)

const (
	// grace is how long a quiet side waits before it runs on.
	grace = 6 * value.Second
	// forgetting is how much slower than the clock a side loses the patience that it has learned.
	forgetting = 32
	// oddRun is how many odd events in a row start a line again.
	oddRun = 3
	// reach is further than any join can look.
	reach = 8 * value.Day
)

type stage uint8

const (
	unheard     stage = iota
	provisional       // dated by a retained event or by arrival, which the first real time overrides
	started           // by one event, which the second may still overrule
	running
)

// side is what a line knows of one input's clock.
type side struct {
	newest value.Time
	// heard is the reading of the set's clock from which the side runs on.
	heard value.Time
	// arrived is the steady wall time of the last accepted event, and lead the most by which one has been
	// ahead of that.
	arrived  value.Time
	lead     value.Duration
	patience value.Duration
	// stood is how many milliseconds heard has moved since newest did.
	stood int32
	stage stage
	odd   int8 // how many odd events came in a row: positive ahead, negative behind
}

// limit gives the earliest time that an event may have.
func (s *side) limit(source *Source) value.Time { return s.newest.Add(-source.Policy.OutOfOrder) }

// ran gives how far the side has run on.
func (s *side) ran(now value.Time) value.Duration { return max(0, now.Sub(s.heard)-grace-s.patience) }

// present gives the time that the side has run on to.
func (s *side) present(now value.Time) value.Time { return s.newest.Add(s.ran(now)) }

// accept moves the side to an event at t that is neither odd nor before the limit.
func (s *side) accept(source *Source, t, now, arrival value.Time) {
	s.lead, s.arrived = max(s.lead, t.Sub(arrival)), arrival
	// A sensor whose clock is stuck must not keep its windows open for ever.
	if stood := value.Duration(s.stood) + now.Sub(s.heard)/value.Millisecond; t > s.newest {
		s.newest, s.heard, s.stood = t, now, 0
	} else if stood <= min(source.Policy.Early, value.Day)/value.Millisecond {
		s.heard, s.stood = now, int32(stood)
	}
}

// learn makes the side wait twice as long as it would have run past t with no patience at all. A logger that
// keeps uploading in batches thus keeps its patience, and a sensor that was delayed once loses it.
func (s *side) learn(source *Source, t, now value.Time) {
	quiet := now.Sub(s.heard)
	s.patience = max(0, s.patience-quiet/forgetting, 2*s.limit(source).Add(quiet-grace).Sub(t))
}

// countOdd notes an odd event, and reports whether it is time to believe the sensor.
func (s *side) countOdd(ahead bool) bool {
	second := s.stage == started
	if ahead {
		s.odd = min(max(s.odd, 0)+1, oddRun)
	} else {
		s.odd = max(min(s.odd, 0)-1, -oddRun)
	}
	return s.odd == oddRun || s.odd == -oddRun || second && !ahead
}

func (s *side) visit(c *state.Codec) {
	state.Number(c, &s.stage)
	if s.stage == unheard {
		return
	}
	state.Number(c, &s.newest)
	c.Moment(&s.heard)
	state.Number(c, &s.stood)
	state.Number(c, &s.arrived)
	state.Number(c, &s.lead)
	state.Number(c, &s.patience)
	state.Number(c, &s.odd)
}
