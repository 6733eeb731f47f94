package engine

import (
	"cmp"
	"slices"

	"weir/engine/internal/plan"
	"weir/engine/internal/timeline"
	"weir/engine/value"
)

// clock is the wall clock, or the time that the agent has waited for input with some links all up.
type clock struct {
	*timeline.Clock
	links   []string
	running bool
	target  value.Time // during Advance
}

// waiting gives the clock for the links that carry some scans.
func (e *Engine) waiting(scans []*plan.Scan) *timeline.Clock {
	var links []string
	for _, scan := range scans {
		links = appendNew(links, e.input(scan.Input).Link)
	}
	return e.waitingOn(links...)
}

func (e *Engine) waitingOn(links ...string) *timeline.Clock {
	slices.Sort(links)
	for _, c := range e.clocks[1:] {
		if slices.Equal(c.links, links) {
			return c.Clock
		}
	}
	// Only its differences matter. It starts far from zero so that zero can mean no time.
	c := &clock{Clock: timeline.NewClock(value.UnixEpoch), links: links, running: e.dataSet}
	e.clocks = append(e.clocks, c)
	return c.Clock
}

// SetLink says whether a connection is up. A checkpoint records it.
func (e *Engine) SetLink(name string, up bool) {
	e.up[name] = up
	for _, c := range e.clocks[1:] {
		c.running = e.dataSet || !slices.ContainsFunc(c.links, func(link string) bool { return !e.up[link] })
	}
}

// Now gives the wall time of the last Advance, or of the restored checkpoint; zero if neither.
func (e *Engine) Now() value.Time { return e.wall.Now }

// Advance moves the wall clock forward to wall, and fires what is due. Waited is how much monotonic time has
// passed since the last Advance with the agent ready for input: it drives running on and silence, on links that
// are up. An Advance that gave no result can be left out of a journal, if its waited is added to the next one's.
func (e *Engine) Advance(wall value.Time, waited value.Duration) {
	wall = max(wall, e.wall.Now)
	if e.dataSet {
		waited = wall.Sub(cmp.Or(e.wall.Now, wall))
	}
	for _, c := range e.clocks {
		c.target = c.Now
		if c.running {
			c.target = c.Now.Add(waited)
		}
	}
	e.clocks[0].target = wall
	e.wall.Line.Leap = wall.Add(-waited)
	// The clocks move together, stopping at each timer, so that nothing depends on how often Advance is called.
	for {
		var first *clock
		before := value.Duration(-1)
		for _, c := range e.clocks {
			if left := c.target.Sub(c.Next()); left > before {
				first, before = c, left
			}
		}
		for _, c := range e.clocks {
			c.Now = max(c.Now, c.target.Add(-max(before, 0)))
		}
		if first == nil {
			return
		}
		first.Run()
	}
}

// NextWake says how long it is until Advance may have work; false if it has none.
func (e *Engine) NextWake() (value.Duration, bool) {
	wait, due := value.Duration(timeline.Never), false
	for _, c := range e.clocks {
		if next := c.Next(); c.running && next < timeline.Never {
			wait, due = min(wait, max(0, next.Sub(c.Now))), true
		}
	}
	return wait, due
}

// StepClock says that the wall clock was set by this much, with no time passing. Call it before the Advance.
func (e *Engine) StepClock(by value.Duration) { e.wall.Step(by) }

// Finish ends a replay: alarm timers run to the present, and then every window and join closes.
func (e *Engine) Finish() {
	for _, c := range slices.Backward(e.clocks) {
		c.Finish()
	}
}
