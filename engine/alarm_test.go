package engine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"weir/engine"
	"weir/engine/value"
)

const (
	hot    = "SELECT k, v FROM input ALARM PARTITION BY k RAISE WHEN v > 5"
	silent = "SELECT k, v FROM input ALARM PARTITION BY k RAISE WHEN SILENT FOR DURATION(second, 10)"
)

// Each case's sensor sends one value a second, from 1s; a dot is a second with none.
func TestAlarms(t *testing.T) {
	for _, c := range []struct{ name, query, values, want string }{
		{"only changes are results", hot, "1 6 7 5 5 8", "2s a 6 {raised 2s}, 4s a 5 {cleared 2s}, 6s a 8 {raised 6s}"},
		{"a deadband", hot + " CLEAR WHEN v < 3", "6 4 6 2", "1s a 6 {raised 1s}, 4s a 2 {cleared 1s}"},
		{"a delay needs no further row", hot + " FOR DURATION(second, 3)", "6 7 . . .", "4s a 7 {raised 4s}"},
		{"a false row by then ends the delay", hot + " FOR DURATION(second, 3)", "6 . . 1 6 . . . .", "8s a 6 {raised 8s}"},
		{"a run of events", hot + " FOR 3 EVENTS", "6 6 1 6 6 7", "6s a 7 {raised 6s}"},
		{"a delayed clear", hot + " CLEAR WHEN v < 3 FOR DURATION(second, 2)", "6 1 4 1 . . .", "1s a 6 {raised 1s}, 6s a 1 {cleared 1s}"},
		{"NULL never clears", hot, `6 null "broken" 1`, "1s a 6 {raised 1s}, 4s a 1 {cleared 1s}"},
		{"NULL does not break a run", hot + " FOR 2 EVENTS", "6 null 7", "3s a 7 {raised 3s}"},
		{"reminders", hot + " REPEAT DURATION(second, 2)", "6 7 . 8 . 1 . .", "1s a 6 {raised 1s}, 3s a 7 {repeated 1s}, 5s a 8 {repeated 1s}, 6s a 1 {cleared 1s}"},
		{"it sees what passes WHERE", "SELECT v FROM input WHERE v <> 0 ALARM RAISE WHEN v > 5", "6 0 1", "1s 6 {raised 1s}, 3s 1 {cleared 1s}"},
		{"an alias of LAG", "SELECT v - LAG(v) OVER (LIMIT DURATION(hour, 1)) AS rise FROM input ALARM RAISE WHEN rise > 2", "1 5 6", "2s 4 {raised 2s}, 3s 1 {cleared 2s}"},
		{"LAG in the condition", "SELECT v FROM input ALARM RAISE WHEN v > LAG(v) OVER (LIMIT DURATION(hour, 1))", "1 5 4", "2s 5 {raised 2s}, 3s 4 {cleared 2s}"},
		{"aggregates that pass HAVING", "SELECT k FROM input GROUP BY k, TumblingWindow(second, 2) HAVING COUNT(*) = 2 ALARM PARTITION BY k RAISE WHEN AVG(v) > 5",
			"6 7 1 . 1 2 .", "2s a {raised 2s}, 6s a {cleared 2s}"},
		{"a joined table", "SELECT l.high FROM input i JOIN limits l ON l.k = i.k ALARM PARTITION BY i.k, l.high RAISE WHEN i.v > l.high", "3 5", "1s 2 {raised 1s}, 2s 4 {raised 2s}"},
		{"silence", strings.Replace(silent, "10", "3", 1), "1 . 2 . . . . 3", "6s a 2 {raised 6s}, 8s a 3 {cleared 6s}"},
		{"failed reads are silence", "SELECT v FROM input WHERE v IS NOT NULL ALARM RAISE WHEN SILENT FOR DURATION(second, 2)", "1 null null null", "3s 1 {raised 3s}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := start(t, c.query)
			for v := range strings.FieldsSeq(c.values) {
				if r.wait(second); v != "." {
					r.send("a", 0, v)
				}
				r.restart()
			}
			r.want(strings.Split(c.want, ", ")...)
		})
	}
}

func TestSilenceIsByArrivalAndOnlyWhileListening(t *testing.T) {
	r := start(t, strings.Replace(silent, "input", "input $", 1))
	for i := range value.Duration(5) {
		r.send("a", -day+i*hour, 1)
		r.wait(6 * second)
	}
	r.SetLink(link, false)
	r.wait(hour)
	r.SetLink(link, true)
	r.restart()
	r.advance(r.now.Add(hour), 0)
	r.wait(3 * second)
	r.want()
	if r.wait(2 * second); len(r.results) != 1 || len(r.Alarms()) != 1 {
		t.Errorf("got %v, want one raise", r.results)
	}
}

func TestAnExpectedDeviceThatWasNeverHeardGivesItsTableRow(t *testing.T) {
	r := start(t, "SELECT k, high, v FROM input ALARM PARTITION BY k RAISE WHEN SILENT FOR DURATION(second, 10) EXPECT limits")
	r.wait(5 * second)
	r.send("a", 0, 1)
	r.send("b", 0, 1)
	r.wait(6 * second)
	r.send("z", 0, 7)
	r.want("10s z 1 null {raised 10s}", "11s z null 7 {cleared 10s}")
}

func TestAlarmTimersRunOnlyToTheEndOfAReplay(t *testing.T) {
	for end, want := range map[value.Duration][]string{9 * second: nil, 10 * second: {"10s a 6 {raised 10s}"}} {
		r := start(t, hot+" FOR DURATION(second, 10)")
		r.send("a", 0, 6)
		r.wait(end)
		r.Finish()
		r.want(want...)
	}
}

func TestPendingTimersNeedNoEarlyWake(t *testing.T) {
	r := start(t, hot+" FOR DURATION(minute, 30)")
	if wake, ok := r.NextWake(); ok {
		t.Errorf("an empty engine asks to be woken in %v", wake)
	}
	for i := range 1000 {
		r.send(fmt.Sprint(i), 0, 6)
	}
	r.wait(second)
	if wake, _ := r.NextWake(); wake < 29*minute || wake > 30*minute {
		t.Errorf("it asks to be woken in %v", wake)
	}
}

func (r *rig) wantAlarms(want ...string) {
	r.t.Helper()
	sameLines(r.t, texts(r.Alarms(), func(a engine.Alarm) string {
		return fmt.Sprint(a.Rule, " ", a.Key, only(a.Raised, " since "+show(a.Since)), only(a.ShelvedUntil != 0, " shelved until "+show(a.ShelvedUntil)))
	}), want)
}

// wantCleared checks for one result: a clear that gives a reason.
func (r *rig) wantCleared(key string) {
	r.t.Helper()
	if len(r.results) != 1 || r.results[0].cells[0] != key || !strings.HasPrefix(r.results[0].cells[2], "{cleared 0s ") {
		r.t.Fatalf("got %v, want %s cleared with a reason", r.results, key)
	}
	r.results = nil
}

func TestShelving(t *testing.T) {
	r := start(t, hot+" REPEAT DURATION(second, 40)")
	r.send("a", 0, 6)
	r.want("0s a 6 {raised 0s}")
	r.must(r.Shelve("r0", "a", minute))
	r.restart()
	r.wantAlarms("r0 a since 0s shelved until 1m0s")
	r.wait(50 * second)
	r.want()
	r.send("a", 0, 1)
	r.want("50s a 1 {cleared 0s}")
	r.send("a", 0, 7)
	r.wait(9 * second)
	r.want()
	if r.wait(2 * second); len(r.results) != 1 || !strings.HasPrefix(r.results[0].String(), "1m0s a 7 {raised") {
		t.Errorf("got %v, want the raise that was held back", r.results)
	}
	if r.Shelve("r9", "a", minute) == nil || r.Shelve("r0", "nobody", minute) == nil {
		t.Error("an unknown rule or key was shelved")
	}
}

func TestForgetting(t *testing.T) {
	r := start(t, hot)
	r.send("a", 0, 6)
	r.send("b", 0, 6)
	r.results = nil
	r.must(r.Forget("r0", "a"))
	r.wantCleared("a")
	r.restart()
	r.wantAlarms("r0 b since 0s")
	if r.Forget("r0", "nobody") == nil {
		t.Error("an unknown key was forgotten")
	}
}

func TestAForgottenDeviceIsNotMissedUntilItIsHeardAgain(t *testing.T) {
	r := start(t, silent+" EXPECT limits")
	r.send("unlisted", 0, 1)
	for _, key := range []string{"unlisted", "a", "b", "z"} {
		r.must(r.Forget("r0", key))
	}
	r.wait(3 * day)
	r.send("a", 0, 1)
	r.restart()
	r.reload(r.spec)
	r.wait(hour)
	r.want("72h0m10s a 1 {raised 72h0m10s}")
}

func TestExplainShowsConditionsAndState(t *testing.T) {
	r := start(t, "SELECT k FROM input $ WHERE v > 10 AND LAG(v) OVER (PARTITION BY k LIMIT DURATION(hour, 1)) <= 10")
	r.must(r.Trace("r0", "a"))
	r.send("a", 0, 11.5)
	r.send("a", second, 12.5)
	r.send("b", second, 99.5)
	explanation, err := r.Explain("r0", "a")
	r.must(err)
	sameLines(t, texts(explanation.Conditions, func(c engine.Condition) string { return c.Clause + " " + c.Text[:3] + " " + c.Result }), []string{"WHERE v > true", "WHERE LAG false"})
	text, _ := json.Marshal(explanation)
	if !strings.Contains(explanation.Event, "12.5") || !strings.Contains(fmt.Sprint(explanation.Conditions[1].Values), "11.5") ||
		!strings.Contains(fmt.Sprint(explanation.State), "12.5") || strings.Contains(string(text), "99.5") {
		t.Errorf("got %s", text)
	}
	if _, err := r.Explain("r9", ""); err == nil {
		t.Error("an unknown rule was explained")
	}
}

func TestInputsWhoseClocksDifferByDaysCauseNoFloodOfReminders(t *testing.T) {
	r := start(t, "WITH both AS (SELECT k, v FROM input $ UNION SELECT k, v FROM other $) "+
		"SELECT k FROM both ALARM PARTITION BY k RAISE WHEN v > 5 REPEAT DURATION(second, 3)")
	r.send("a", 0, 6)
	far := reading{row: row{at: origin.Add(2 * day), k: "a", v: 6}, input: 1}
	r.pushMessage(far.message())
	r.wait(10 * second)
	if r.Finish(); len(r.results) > 200 {
		t.Errorf("%d results", len(r.results))
	}
}
