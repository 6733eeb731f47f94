package timeline

import (
	"container/heap"
	"slices"

	"weir/engine/internal/state"
	"weir/engine/value"
)

// Row is what travels with a row besides its columns.
type Row struct {
	Time value.Time
	// Line is nil where nothing downstream keeps state.
	Line           *Line
	Late, Retained bool
	// Label is the row's key as people write it. It is set only while somebody is watching.
	Label string
}

// Steady gives the row's time with the jumps of its line taken out, for measuring how long ago something was.
func (r *Row) Steady() value.Time { return r.Time.Add(-r.Line.Offset) }

// Line is one timeline: a key's, the one that all keys share, or a Clock's own.
type Line struct {
	// Offset is the sum of the jumps made by starting again, or by setting the wall clock.
	Offset value.Duration
	*agenda

	// The rest is for event time.
	set   *Set
	entry *state.Entry[Line]
	sides []side
}

// agenda is what a line has yet to do. Lines that never had anything, as under LAG alone, share an empty one.
type agenda struct {
	// Leap is where the line is going, when it gets there at once rather than at the pace of a clock.
	Leap   value.Time
	timers timers
	held   *heldRows
	wake   value.Time // no later than wakeTime
	place  int32      // in the clock's heap, from 1; 0 if absent
}

// ownAgenda must be called before anything is put on the agenda.
func (l *Line) ownAgenda() {
	if l.set != nil && l.agenda == &l.set.empty {
		l.agenda = new(agenda)
	}
}

// Settled reports whether events, rather than running on, have taken the line past t.
func (l *Line) Settled(t value.Time) bool {
	for i := range l.sides {
		if l.sides[i].newest <= t {
			return false
		}
	}
	return true
}

func (l *Line) firstDue() value.Time {
	if len(l.timers) == 0 {
		return Never
	}
	return l.timers[0].due
}

// fire runs the timers that are due before t.
func (l *Line) fire(t value.Time) {
	for l.firstDue() < t {
		l.timers[0].Owner.Fire(l.timers[0].due)
	}
}

// advance releases the rows held up to mark, with the timers in their places among them.
func (l *Line) advance(mark value.Time) {
	for l.held.first() <= mark {
		h := heap.Pop(l.held).(*heldRow)
		l.set.lines.Grow(l.entry, -h.size())
		l.fire(h.Time)
		source := l.set.Sources[h.source]
		source.Layout.Put(h.values)
		*source.Row = h.Row
		source.Emit()
	}
	l.fire(mark)
}

// close advances through present, then closes every window and join.
func (l *Line) close(present value.Time) {
	l.Leap = present
	l.advance(present + 1)
	l.Leap = 0
	var lasting []*Timer
	for len(l.timers) > 0 {
		if t := l.timers[0]; t.Lasting {
			lasting = append(lasting, heap.Pop(&l.timers).(*Timer))
		} else {
			t.Owner.Fire(t.due)
		}
	}
	for _, t := range lasting {
		if t.line != nil && t.place == 0 {
			heap.Push(&l.timers, t)
		}
	}
}

// restart closes the line at present, and makes it go on from t.
func (l *Line) restart(present, t value.Time) {
	slowest, fastest := l.horizons()
	if gap := fastest.Sub(slowest); gap > 0 {
		// Closing takes the line to its fastest side, and that is no time passing for a delay that is under way.
		present = fastest
		for _, timer := range slices.Clone(l.timers) {
			if alarm, ok := timer.Owner.(interface{ Postpone(value.Duration) }); ok {
				alarm.Postpone(gap)
			}
		}
	}
	l.close(max(present, fastest))
	l.Offset += t.Sub(present)
	for _, timer := range slices.Clone(l.timers) {
		timer.Owner.Shift(0)
	}
	clear(l.sides)
}

// mark gives the point that the slowest side has reached: no row is expected before it.
func (l *Line) mark() value.Time {
	mark := Never
	for i := range l.sides {
		if s := &l.sides[i]; l.awaits(i) {
			mark = min(mark, s.limit(l.set.Sources[i]).Add(s.ran(l.set.Clock.Now)))
		}
	}
	if mark == Never {
		return -Never
	}
	return mark
}

// awaits reports whether the line waits for a side. One that has no timeline follows the others, and so does
// one whose clock is further behind than any join can reach.
func (l *Line) awaits(i int) bool {
	s := &l.sides[i]
	for j := range l.sides {
		if other := &l.sides[j]; other.stage >= started && (s.stage < started || other.newest.Sub(s.newest) > reach) {
			return false
		}
	}
	return s.stage > unheard
}

// horizons gives the times that the line's slowest and fastest sensors are thought to have reached.
func (l *Line) horizons() (slowest, fastest value.Time) {
	slowest, fastest = Never, -Never
	for i := range l.sides {
		if s := &l.sides[i]; s.stage > unheard {
			reached := s.newest.Add(max(0, l.set.Clock.Now.Sub(s.heard)-s.patience))
			fastest = max(fastest, reached)
			if l.awaits(i) {
				slowest = min(slowest, reached)
			}
		}
	}
	return slowest, fastest
}

// wakeTime gives the reading of the clock at which running on reaches the first timer or held row.
func (l *Line) wakeTime() value.Time {
	goal := min(l.firstDue()+1, l.held.first())
	if goal >= Never {
		return Never
	}
	wake, awaited := l.set.Clock.Now, false
	for i := range l.sides {
		if s := &l.sides[i]; l.awaits(i) {
			awaited = true
			if gap := goal.Sub(s.limit(l.set.Sources[i])); gap > 0 {
				wake = max(wake, s.heard.Add(grace+s.patience+gap))
			}
		}
	}
	if !awaited {
		return Never
	}
	return wake
}

// wakeSooner keeps the line's place in its clock's heap early enough. A wake that is too early is put right
// when it comes, which spares the heap on nearly every event.
func (l *Line) wakeSooner() {
	if l.set != nil {
		if wake := l.wakeTime(); wake < Never && (l.place == 0 || wake < l.wake) {
			l.set.Clock.schedule(l, wake)
		}
	}
}
