package mqtt

import "time"

// How many messages a broker sends before it waits for an acknowledgement.
const (
	window311 = 20   // Mosquitto's default; MQTT 3.1.1 has no way to ask
	window5   = 4096 // what we ask for
	// maxUnacked holds even if the broker has no limit.
	maxUnacked = 2 * window5
	// Below narrowWindow, any pause costs throughput.
	narrowWindow = 256
)

// stalledAfter is the silence that makes a full window worth suspecting.
const stalledAfter = 250 * time.Millisecond

// A window estimates the broker's limit, which may be below the nominal one.
// A broker shows its limit by stopping there, and then sending as many again
// as soon as they are acknowledged.
type window struct {
	nominal int
	peak    int // the most messages that were ever unacknowledged
	limit   int // the peak at which the broker was seen to stop

	lastArrival time.Time
	expected    int       // messages that will confirm a suspicion,
	deadline    time.Time // if they come by then
	confirmed   int       // suspicions in a row
}

func (w *window) size() int {
	if w.limit > 0 && w.limit == w.peak {
		return w.limit
	}
	return min(max(w.nominal, w.peak), maxUnacked)
}

// arrived notes n new messages, which bring the unacknowledged ones to unacked.
func (w *window) arrived(now time.Time, n, unacked int) {
	w.lastArrival, w.peak = now, max(w.peak, unacked)
	switch {
	case w.expected <= 0:
	case now.After(w.deadline):
		w.expected, w.confirmed = 0, 0
	default:
		if w.expected -= n; w.expected <= 0 {
			w.confirmed++
		}
		if w.confirmed == 2 {
			w.limit, w.confirmed = w.peak, 0
		}
	}
}

// acknowledging notes that n messages are about to be acknowledged.
func (w *window) acknowledging(now time.Time, n int) {
	if silence := now.Sub(w.lastArrival); n == w.peak && silence >= stalledAfter {
		w.expected, w.deadline = n, now.Add(silence/2)
	}
}
