package op

import (
	"fmt"
	"strconv"
	"strings"

	"weir/engine/internal/expr"
	"weir/engine/internal/plan"
	"weir/engine/internal/state"
	"weir/engine/internal/timeline"
	"weir/engine/value"
)

// The changes of state that an alarm publishes.
const (
	Raised   = "raised"
	Repeated = "repeated"
	Cleared  = "cleared"
)

// mostReminders is how many missed reminders are sent when time leaps. Past that, only the last is.
const mostReminders = 100

// Alarm turns the rows of an output into changes of state.
type Alarm struct {
	Output *plan.Output

	*plan.Alarm
	lane         *lane
	in           *stream
	rank         int32
	keys         keyer
	row          expr.Eval
	raise, clear expr.Eval
	sink         func(*timeline.Row, []value.Field, string)
	table        state.Table[watch]
	shelves      state.Table[shelf]

	fields  []value.Field
	details []value.Field
	header  timeline.Row
}

// watch is one key's state. Its times are steady times of its line, which for silence is the waiting clock's.
type watch struct {
	op    *Alarm
	entry *state.Entry[watch]
	timer timeline.Timer
	// row is the latest row, kept only while a timer or an operator's command could need it.
	row value.Value
	// since is when it was raised, as published.
	since value.Time
	// If pending, the condition has held, or the key has been silent, from began.
	began, remind value.Time
	events        int32
	// told says that the raise was published, which shelving holds back.
	pending, raised, told, expected bool
}

func (l *lane) alarm(out *plan.Output, in *stream, row expr.Eval, sink func(*timeline.Row, []value.Field, string)) {
	planned := out.Alarm
	a := &Alarm{Output: out, Alarm: planned, lane: l, in: in, rank: l.rank(out.Node) + 1, row: row, sink: sink,
		keys: newKeyer(l.compileAll(planned.Keys, in), false), table: newTable[watch](l), shelves: newTable[shelf](l),
		raise: l.compile(planned.Raise.Condition, in), clear: l.compile(planned.Clear.Condition, in)}
	l.probe("RAISE WHEN", planned.Raise.Condition, in)
	l.probe("CLEAR WHEN", planned.Clear.Condition, in)
	a.table.Visit, a.shelves.Visit = a.visit, a.visitShelf
	a.table.Spare = func(w *watch, idle value.Duration, needed bool) bool {
		return !w.raised && !w.pending && !w.expected && !w.shelved() && (idle > value.Day || needed && idle > value.Hour)
	}
	l.States = append(l.States,
		&State{Holder: &a.table, Name: l.name("ALARM", planned.Span), Print: planned.Print, Alarm: a, explain: explainTable(&a.table, (*watch).describe)},
		&State{Holder: &a.shelves, Name: l.name("shelved keys", planned.Span), Print: plan.PrintOf("shelves", planned.Print)})
	l.Alarms = append(l.Alarms, a)
	if a.raise != nil {
		in.subscribe(a.test)
		return
	}
	for i, eval := range a.keys.evals {
		a.keys.evals[i] = func() value.Value { return deviceName(eval()) }
	}
	in.subscribe(a.hear)
	for _, expected := range planned.Roster {
		var key []byte
		for _, part := range expected.Key {
			key = value.AppendKey(key, deviceName(part))
		}
		w := a.watch(a.table.Force(string(key)))
		w.expected, w.pending, w.began = true, true, l.clock.Now
		w.keep(expected.Row)
		w.arm(&l.clock.Line)
	}
}

// deviceName makes one key of "101" and 101, since a topic gives the first where a roster in CSV gives the second.
// Other spellings, such as "0101", name other devices.
func deviceName(v value.Value) value.Value {
	var spelled [32]byte
	if n, ok := value.ParseNumber(v.Text()); ok && n.Kind() == value.KindInt && string(strconv.AppendInt(spelled[:0], n.Int(), 10)) == v.Text() {
		return n
	}
	return v
}

func (a *Alarm) watch(e *state.Entry[watch]) *watch {
	w := &e.State
	if w.op == nil {
		w.op, w.entry, w.timer = a, e, timeline.Timer{Owner: w, Rank: a.rank, Lasting: true}
	}
	return w
}

// test takes a row of an alarm on conditions.
func (a *Alarm) test() {
	e := a.table.Use(a.keys.key())
	if e == nil {
		return
	}
	w, row := a.watch(e), a.in.row
	var condition value.Value
	if w.raised && a.clear != nil {
		condition = a.clear()
	} else if condition = a.raise(); w.raised && !condition.IsNull() {
		condition = value.Bit(!condition.True())
	}
	changes := false
	switch trigger := w.trigger(); {
	case condition.IsNull():
	case !condition.True():
		w.pending, w.events = false, 0
	case trigger.For == 0:
		w.events++
		changes = int(w.events) >= trigger.Events
	case !w.pending:
		w.pending, w.began = true, row.Steady()
	}
	if changes || w.raised || w.pending {
		w.keep(a.row())
	}
	if changes {
		w.change(row.Time, row.Steady(), row.Late)
	}
	if w.raised && w.remind == 0 { // a reload has added REPEAT
		w.remindFrom(row.Steady())
	}
	w.arm(row.Line)
}

// hear takes a row of a silence alarm.
func (a *Alarm) hear() {
	if a.in.row.Retained { // it proves nothing about the device
		return
	}
	e := a.table.Use(a.keys.key())
	if e == nil {
		return
	}
	w, clock := a.watch(e), a.lane.clock
	w.keep(a.row())
	armed := w.pending
	if w.raised {
		w.change(a.in.row.Time, clock.Now, false)
	}
	// A timer that is too early is set again when it fires, which spares the heap on every other row.
	if w.pending, w.began = true, clock.Now; !armed {
		w.arm(&clock.Line)
	}
}

func (w *watch) trigger() *plan.Trigger {
	if w.raised {
		return &w.op.Clear
	}
	return &w.op.Raise
}

// keep stores the latest row, in place if its columns are the same.
func (w *watch) keep(row value.Value) {
	have, fields := w.row.Fields(), row.Fields()
	same := len(have) == len(fields)
	for i := 0; same && i < len(fields); i++ {
		if same = have[i].Name == fields[i].Name; same {
			w.op.table.Grow(w.entry, have[i].Value.Keep(fields[i].Value))
		}
	}
	if !same {
		w.op.table.Grow(w.entry, w.row.Keep(row))
	}
}

// change raises or clears the alarm at a time, which is given as published and as steady.
func (w *watch) change(at, steady value.Time, late bool) {
	w.raised, w.pending, w.events, w.remind = !w.raised, false, 0, 0
	if !w.raised {
		w.clear(at, late, "")
		return
	}
	w.since = at
	w.remindFrom(steady)
	if w.told = !w.shelved(); w.told {
		w.publish(Raised, at, late, "")
	}
}

func (w *watch) remindFrom(steady value.Time) {
	if w.op.Repeat > 0 {
		w.remind = steady.Add(w.op.Repeat)
	}
}

func (w *watch) clear(at value.Time, late bool, reason string) {
	if w.told {
		w.told = false
		w.publish(Cleared, at, late, reason)
	}
}

func (w *watch) publish(change string, at value.Time, late bool, reason string) {
	a := w.op
	a.details = append(a.details[:0], value.Field{Name: "state", Value: value.Text(change)}, value.Field{Name: "since", Value: value.Datetime(w.since)})
	if reason != "" {
		a.details = append(a.details, value.Field{Name: "reason", Value: value.Text(reason)})
	}
	a.fields = a.fields[:0]
	for _, f := range w.row.Fields() {
		if !strings.EqualFold(f.Name, "alarm") {
			a.fields = append(a.fields, f)
		}
	}
	a.fields = append(a.fields, value.Field{Name: "alarm", Value: value.Record(a.details)})
	a.header = timeline.Row{Time: max(at, w.since), Late: late, Label: a.lane.label(w.entry.Key)}
	a.sink(&a.header, a.fields, change)
}

func (w *watch) Key() string { return w.entry.Key }

// changeDue gives the steady time at which the pending change happens, or Never.
func (w *watch) changeDue() value.Time {
	if !w.pending {
		return timeline.Never
	}
	return w.began.Add(w.trigger().For)
}

func (w *watch) arm(line *timeline.Line) {
	due := w.changeDue()
	if w.remind != 0 {
		due = min(due, w.remind)
	}
	if due != timeline.Never {
		due = due.Add(line.Offset)
	} else if !w.raised && !w.row.IsNull() {
		w.op.table.Grow(w.entry, w.row.Keep(value.Value{}))
	}
	w.timer.Set(line, due)
}

// Fire makes the pending change, or sends a reminder.
func (w *watch) Fire(due value.Time) {
	a, line := w.op, w.timer.Line()
	at, steady := due, due.Add(-line.Offset)
	if a.raise == nil {
		at = a.lane.host.Wall.Now.Add(due.Sub(a.lane.clock.Now))
	}
	switch missed := line.Leap.Sub(due) / max(a.Repeat, 1); {
	case w.changeDue() <= steady:
		w.change(at, steady, false)
	case w.remind == 0:
	case missed > mostReminders:
		w.remind = w.remind.Add(missed * a.Repeat)
	default:
		if w.remindFrom(steady); w.told && !w.shelved() {
			w.publish(Repeated, at, false, "")
		}
	}
	w.arm(line)
}

// Shift has nothing to move, since a watch keeps steady times.
func (w *watch) Shift(value.Duration) { w.arm(w.timer.Line()) }

func (a *Alarm) visit(c *state.Codec, e *state.Entry[watch]) {
	w := a.watch(e)
	c.Value(&w.row)
	state.Number(c, &w.since)
	state.Number(c, &w.events)
	reminds := w.remind != 0
	for _, flag := range []*bool{&w.pending, &w.raised, &w.told, &reminds} {
		c.Bool(flag)
	}
	line := &a.lane.clock.Line
	if a.raise == nil {
		c.Moment(&w.began)
		c.Moment(&w.remind)
	} else {
		state.Number(c, &w.began)
		state.Number(c, &w.remind)
		line = a.lane.visitLine(c, &w.timer)
	}
	if !c.Restoring() {
		return
	}
	if !reminds || a.Repeat == 0 {
		w.remind = 0
	}
	if w.raised && w.remind == 0 && a.raise == nil {
		w.remindFrom(a.lane.clock.Now)
	}
	a.table.Resize(e, w.row.Size())
	w.arm(line)
}

func (w *watch) describe() []string {
	lines := []string{"not raised"}
	if w.raised {
		lines[0] = fmt.Sprintf("raised since %v", w.since)
	}
	next := map[bool]string{false: "raises", true: "clears"}[w.raised]
	switch line := w.timer.Line(); {
	case w.events > 0:
		lines = append(lines, fmt.Sprintf("%s after %d more true rows", next, w.trigger().Events-int(w.events)))
	case w.pending && w.op.raise == nil:
		lines = append(lines, fmt.Sprintf("raises after %v more of silence", w.changeDue().Sub(w.op.lane.clock.Now).Std().Round(1e9)))
	case w.pending:
		lines = append(lines, fmt.Sprintf("%s at %v unless a false row comes by then", next, w.changeDue().Add(line.Offset)))
	}
	if w.remind != 0 && w.op.raise != nil {
		lines = append(lines, fmt.Sprintf("the next reminder is at %v", w.remind.Add(w.timer.Line().Offset)))
	}
	if w.shelved() {
		lines = append(lines, "shelved")
	}
	return lines
}
