package agent

import "time"

const (
	// stallAfter is how far the loop may oversleep before it concludes that the process was not running.
	stallAfter = time.Second
	// vouchedFor is how long a broker is taken to be alive after it was heard.
	vouchedFor = 500 * time.Millisecond
	// probePause spaces the turns while a timer is due and a broker has yet to answer.
	probePause = 100 * time.Millisecond
)

// waiting measures the time in which a sensor that had spoken would have been heard. Only that time may raise
// a silence alarm or run a timeline on, so what is in doubt is left out: timers then fire late, never early.
type waiting struct {
	// owed is time that has passed, but since some broker was last heard: its connection may be dead.
	owed time.Duration
	// busy is how long the loop has been deaf since it last read the clock.
	busy time.Duration
}

// credit gives how much waiting the engine may now count. quiet is the longest that an input's broker has not been heard.
func (w *waiting) credit(elapsed, quiet time.Duration, keepingUp bool) time.Duration {
	if keepingUp {
		w.owed += max(0, elapsed-w.busy)
	}
	credit := max(0, w.owed-max(0, quiet-vouchedFor))
	w.owed, w.busy = w.owed-credit, 0
	return credit
}

// sleep gives how long to sleep when the engine has work after next, and whether to ask the brokers for a sign of
// life, since the work would be due if what is owed were counted.
func (w *waiting) sleep(next time.Duration) (length time.Duration, probe bool) {
	if w.owed > 0 && next <= w.owed {
		return max(next, probePause), true
	}
	return next - w.owed, false
}
