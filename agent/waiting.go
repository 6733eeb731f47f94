package agent

import (
	"slices"
	"time"

	"weir/mqtt"
)

const (
	// stallAfter is how far the loop may oversleep before it concludes that the process was not running.
	stallAfter = time.Second
	// vouchedFor is how long a broker is taken to be alive after it was heard.
	vouchedFor = 500 * time.Millisecond
	// An answer to a probe counts if it comes within lateAnswer, and no held-up input follows it within probePause.
	lateAnswer = 3 * time.Second
	probePause = 100 * time.Millisecond
)

// waiting measures the time in which a sensor that had spoken would have been heard. Only that time may raise
// a silence alarm or run a timeline on, so what is in doubt is left out: timers then fire late, never early.
//
// A connection that is dead looks like one that is quiet. So the time since a broker was last heard is only owed
// to the engine, and when a timer hangs on it, the broker is probed.
type waiting struct {
	// owed must be zero whenever an entry could start a timer, or that timer would count time from before it.
	owed time.Duration
	// busy is how long the loop has been deaf since it last read the clock.
	busy time.Duration
	// These are zero while there is no probe, and no answer.
	probed, answered time.Time
}

// hearing is what a turn knows of the brokers that carry inputs.
type hearing struct {
	// quiet is the longest that one of them has not been heard.
	quiet time.Duration
	// behind says that input was not being taken as it came.
	behind bool
	// events says that nothing may stay owed, as when some are about to be applied; heldUp, that they come from a
	// broker which is being probed; and lost, that one is a disconnection.
	events, heldUp, lost bool
}

func (a *Agent) hearing() hearing {
	h := hearing{behind: reached(a.deadline, a.now.Add(-stallAfter)), events: a.severalInputs()}
	for _, b := range a.brokers {
		h.events, b.probed = h.events || b.hasInputs && len(b.events) > 0, b.probed && !a.waiting.probed.IsZero()
		if !b.listening() {
			continue
		}
		h.quiet, h.behind, h.heldUp = max(h.quiet, a.now.Sub(b.link.Heard())), h.behind || b.behind, h.heldUp || b.probed && len(b.events) > 0
		if slices.ContainsFunc(b.events, func(e mqtt.Event) bool { return e.Kind == mqtt.Disconnected }) {
			h.quiet, h.lost = max(h.quiet, b.deadAfter), true // it may have been dead for that long
		}
	}
	return h
}

// credit gives how much waiting the engine may now count.
func (w *waiting) credit(now time.Time, elapsed time.Duration, h hearing) time.Duration {
	if !h.behind {
		w.owed += max(0, elapsed-w.busy)
	}
	w.busy = 0
	if !w.probed.IsZero() && w.answered.IsZero() && h.quiet <= now.Sub(w.probed)+vouchedFor {
		w.answered = now
	}
	sure := max(0, w.owed-max(0, h.quiet-vouchedFor))
	switch {
	case h.heldUp, !w.answered.IsZero() && w.answered.Sub(w.probed) > lateAnswer:
		sure = 0
	case h.lost:
	case h.events:
		sure = w.owed
	case w.probed.IsZero(), !w.answered.IsZero() && now.Sub(w.answered) >= probePause:
		*w = waiting{owed: w.owed - sure}
		return sure
	default:
		return 0
	}
	*w = waiting{}
	return sure
}

// forgo drops what is owed.
func (w *waiting) forgo() { *w = waiting{busy: w.busy} }

// sleep gives how long to sleep when the engine has work after next. If the work would be due with what is owed,
// it probes the brokers that are quiet.
func (a *Agent) sleep(next time.Duration) time.Duration {
	w := &a.waiting
	if w.owed == 0 || next > w.owed {
		return next - w.owed
	}
	if w.probed.IsZero() {
		w.probed = a.now
		for _, b := range a.brokers {
			if b.probed = b.listening() && a.now.Sub(b.link.Heard()) > vouchedFor; b.probed {
				b.link.Probe()
			}
		}
	}
	return probePause
}
