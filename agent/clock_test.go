package agent

import (
	"slices"
	"strings"
	"testing"
	"time"

	"weir/engine/value"
	"weir/mqtt/mqtttest"
)

const year = 365 * value.Day

func TestClockAtStart(t *testing.T) {
	built := earliest.Add(100 * value.Day)
	last := built.Add(year)
	for _, c := range []struct {
		name             string
		wall, journalled value.Time
		progress         progress
		step             value.Duration
		trusted          bool
	}{
		{"first start", last, 0, progress{}, 0, true},
		{"first start in 1970", value.UnixEpoch, 0, progress{}, 0, false},
		{"first start before the build", built.Add(-value.Day), 0, progress{}, 0, false},
		{"after a week off", last.Add(7 * value.Day), last, progress{Trusted: last}, 0, true},
		{"a moment behind", last.Add(-value.Millisecond), last, progress{Trusted: last}, 0, true},
		{"an hour behind", last.Add(-value.Hour), last, progress{Trusted: last}, -value.Hour, false},
		{"in 1970", value.UnixEpoch, last, progress{Trusted: last}, value.UnixEpoch.Sub(last), false},
		{"still in 1970", value.UnixEpoch.Add(value.Hour), value.UnixEpoch, progress{Trusted: last, Doubted: true}, 0, false},
		{"right after a run in 1970", last, value.UnixEpoch, progress{Trusted: last, Doubted: true}, last.Sub(value.UnixEpoch), true},
	} {
		clock, step := startClock(time.Now(), c.wall, built, c.journalled, &c.progress)
		if step != c.step || clock.trusted() != c.trusted || clock.wall < c.journalled.Add(step) {
			t.Errorf("%s: step %v, trusted %v; want %v, %v", c.name, step, clock.trusted(), c.step, c.trusted)
		}
	}
}

func TestClockThatWasAheadIsTrustedAgain(t *testing.T) {
	now, right := time.Now(), earliest.Add(year)
	ahead := progress{Trusted: right.Add(20 * year)}
	set, _ := startClock(now, right, earliest, ahead.Trusted, &ahead)
	left := set
	if _, step := set.read(now.Add(time.Minute), right.Add(value.Hour)); step != 59*value.Minute || !set.trusted() {
		t.Errorf("after being set: step %v, trusted %v", step, set.trusted())
	}
	if _, step := left.read(now.Add(time.Hour), right.Add(value.Hour)); step != 0 || left.trusted() {
		t.Errorf("after an hour: step %v, trusted %v", step, left.trusted())
	}
	if left.read(now.Add(25*time.Hour), right.Add(25*value.Hour)); !left.trusted() {
		t.Error("not trusted after a day")
	}
}

func TestWaitingCountsOnlyWhatIsSure(t *testing.T) {
	var w waiting
	if got := w.credit(time.Minute, 20*time.Second, true); got != 40*time.Second+vouchedFor {
		t.Errorf("with a broker quiet for 20 s: %v", got)
	}
	if _, probe := w.sleep(10 * time.Second); !probe {
		t.Error("a timer within what is owed must ask the broker")
	}
	if got := w.credit(0, 0, true); got != 20*time.Second-vouchedFor {
		t.Errorf("once it has answered: %v", got)
	}
	if got := w.credit(time.Minute, 0, false); got != 0 {
		t.Errorf("while behind: %v", got)
	}
}

func TestBootIn1970AndStep(t *testing.T) {
	r := mosquittoRig(t, "")
	r.write("rules/growth.sql", growthRule)
	r.write("rules/count.sql", `SELECT COUNT(*) AS n INTO 'out/n' FROM 'in/{id}' GROUP BY SessionWindow(hour, 1, 24)`)
	r.start()
	r.send("in/a", `{"v":1}`)
	r.stop()
	r.skew.Store(int64(value.UnixEpoch.Sub(value.TimeOf(time.Now()))))
	r.start()
	r.awaitProblem("the clock")
	r.send("in/a", `{"v":20}`)
	r.skew.Store(0)
	r.awaitProblem("")
	r.crash()
	r.start()
	r.send("in/a", `{"v":50}`)
	r.expect(`{"id":"a","growth":19}`, `{"id":"a","growth":30}`)
	for _, m := range r.client.Messages() {
		if m.Topic == "out/a" && strings.Contains(m.Payload, `"clock":"untrusted"`) != strings.Contains(m.Payload, `"growth":19`) {
			t.Errorf("only the result from 1970 must be marked: %s", m.Payload)
		}
	}
}

func TestOutageIsNotSilence(t *testing.T) {
	for name, outage := range map[string]func(*rig){
		"broker down": func(r *rig) {
			r.relay.Down()
			r.await("the loss", func(report *Report) bool { return !report.Brokers[0].Connected })
			r.pass(2 * time.Minute)
			r.relay.Restore()
		},
		"link stalled": func(r *rig) {
			r.relay.Stall()
			r.pass(2 * time.Minute)
			r.relay.Down()
			r.await("the loss", func(report *Report) bool { return !report.Brokers[0].Connected })
			r.relay.Restore()
		},
		"agent down": func(r *rig) {
			r.stop()
			r.skew.Add(int64(value.Hour))
			r.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := mosquittoRig(t, "")
			r.write("rules/quiet.sql", `SELECT id INTO 'out/{id}' FROM 'in/{id}' ALARM PARTITION BY id RAISE WHEN SILENT FOR DURATION(minute, 1)`)
			r.start()
			r.send("in/a", "{}")
			outage(r)
			r.await("the connection", func(report *Report) bool { return report.State == Online })
			if n := r.report().Rules[0].Results; n != 0 {
				t.Errorf("%d results", n)
			}
		})
	}
}

// pass lets time go by in steps too small to be taken for a stall.
func (r *rig) pass(length time.Duration) {
	for range length / (stallAfter / 2) {
		r.skipped.Add(int64(stallAfter / 2))
		r.onLoop(func() {})
	}
}

func TestTimersFireWithNoTraffic(t *testing.T) {
	t.Parallel()
	mqtttest.EachBroker(t, func(t *testing.T, url, protocol string) {
		r := newRig(t, url, protocol, "")
		r.write("rules/quiet.sql", `SELECT id INTO 'out/{id}' FROM 'in/{id}' ALARM PARTITION BY id RAISE WHEN SILENT FOR DURATION(second, 2)`)
		r.write("rules/count.sql", `SELECT COUNT(*) AS n INTO 'out/n' FROM 'in/{id}' GROUP BY TumblingWindow(second, 1)`)
		r.start()
		r.must(r.client.Publish("in/a", "{}"))
		mqtttest.Eventually(t, "the window and the alarm", func() bool {
			return slices.Equal(slices.Sorted(slices.Values(r.results())), []string{`{"id":"a","alarm":{"state":"raised"}}`, `{"n":1}`})
		})
	})
}
