package agent

import (
	"os"
	"time"

	"weir/engine/value"
)

const (
	// leastStep is how far the wall clock must part from the monotonic one to count as set. Less is just time
	// passing or, backwards, standing still.
	leastStep = value.Second
	// earliest is before any build of this program.
	earliest = value.UnixEpoch + value.Time(20454*value.Day) // 2026-01-01
	// floorLasts ends the doubt about a clock that is only behind some other one, which may have been the wrong one.
	floorLasts = 24 * time.Hour
)

// A clock turns readings of the gateway's wall clock, which may be wrong or jump, into what the engine needs.
type clock struct {
	// wall is what the engine was last told. It goes back only by a step.
	wall value.Time
	// lastWall and last are the last reading, of the wall clock and of the monotonic one.
	lastWall value.Time
	last     time.Time

	// The clock is doubted while it is behind floor, until floorEnds. The floor is never before built.
	built, floor value.Time
	floorEnds    time.Time
}

// buildTime is a day before the program file was written, which packages and archives keep.
func buildTime() value.Time {
	path, _ := os.Executable()
	info, err := os.Stat(path)
	if err != nil {
		return earliest
	}
	return value.TimeOf(info.ModTime()).Add(-value.Day)
}

// startClock resumes from the time at which the journal ends, or zero. It gives the step that explains the
// difference, or zero if that is time which really passed.
func startClock(now time.Time, wall, built, journalled value.Time, p *progress) (c clock, step value.Duration) {
	c = clock{wall: wall, lastWall: wall, last: now, built: built, floor: max(built, p.Trusted.Add(-value.Minute)), floorEnds: now.Add(floorLasts)}
	switch gap := wall.Sub(journalled); {
	case journalled == 0:
	case gap <= -leastStep, p.Doubted && c.trusted():
		return c, gap
	default:
		c.wall = max(wall, journalled)
	}
	return c, 0
}

// read takes a new reading. It gives the monotonic time since the last, and how far the wall clock was set meanwhile.
func (c *clock) read(now time.Time, wall value.Time) (elapsed time.Duration, step value.Duration) {
	elapsed = now.Sub(c.last)
	step = wall.Sub(c.lastWall) - value.DurationOf(elapsed)
	c.last, c.lastWall = now, wall
	if max(step, -step) < leastStep {
		c.wall = max(c.wall, wall)
		return elapsed, 0
	}
	// Whoever set the clock knows better than the journal does.
	c.wall, c.floor = wall, c.built
	return elapsed, step
}

// trusted reports whether the time is credible. It asks for no NTP, which many a right clock lacks.
func (c *clock) trusted() bool {
	return c.wall >= earliest && (c.wall >= c.floor || c.last.After(c.floorEnds))
}
