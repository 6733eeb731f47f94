package agent

import "time"

// probeEvery is the least time for which a broker is quiet before it is probed for a stall.
const probeEvery = time.Second

// A stall is the state of the search for one on a broker's connection.
//
// With inputs on several brokers, time cannot be owed until a quiet one answers, since messages from the others start
// timers meanwhile. So it all counts, but a broker is probed once it has been quiet for as long as the next timer has
// left, and is down for the engine while it does not answer. The timer then keeps about half of its time for the backlog.
type stall struct {
	probed time.Time
	found  bool
	// ends is zero until a stalled broker has been heard.
	ends time.Time
}

func (a *Agent) severalInputs() bool {
	n := 0
	for _, b := range a.brokers {
		if b.hasInputs {
			n++
		}
	}
	return n > 1
}

// findStalls gives the time by which it must be called again, or zero.
func (a *Agent) findStalls() (again time.Time) {
	several := a.severalInputs()
	for _, b := range a.brokers {
		if b.stall.found {
			again = sooner(again, a.endStall(b))
		}
		if several && b.listening() {
			again = sooner(again, a.findStall(b))
		}
	}
	return again
}

func (a *Agent) findStall(b *broker) (again time.Time) {
	heard := b.link.Heard()
	if !heard.Before(b.stall.probed) {
		next, pending := a.machine.runner.Engine.NextWake()
		if !pending {
			return time.Time{}
		}
		quiet := a.now.Sub(heard)
		if left := max(probeEvery-quiet, (min(next.Std(), longestSleep)-quiet)/2); left > 0 {
			return a.now.Add(left)
		}
		b.stall.probed = a.now
		b.link.Probe()
	}
	if limit := b.stall.probed.Add(vouchedFor); a.now.Before(limit) {
		return limit
	}
	b.stall.found = true
	_ = a.record(&entry{kind: disconnectedEntry, subject: b.name}) // it cannot be refused
	return time.Time{}                                             // the answer wakes the loop
}

// endStall lets held-up messages in before the timers go on.
func (a *Agent) endStall(b *broker) (again time.Time) {
	switch {
	case b.link.Heard().Before(b.stall.probed):
	case b.stall.ends.IsZero():
		b.stall.ends = a.now.Add(probePause)
	case reached(b.stall.ends, a.now):
		b.stall = stall{}
		_ = a.record(&entry{kind: connectedEntry, subject: b.name, flag: true}) // it cannot be refused
	}
	return b.stall.ends
}
