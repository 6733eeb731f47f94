package engine

import (
	"fmt"
	"slices"

	"weir/engine/internal/op"
	"weir/engine/internal/plan"
	"weir/engine/internal/state"
	"weir/engine/internal/timeline"
	"weir/engine/value"
)

// rule is one running job, with its counts and its room.
type rule struct {
	*op.Rule
	engine  *Engine
	inputs  []*input
	summary *Summary // apart, so that holding it does not hold the engine
	stats   RuleStats
	budget  state.Budget
	// noticed is the wall time at which each cause was last put into words.
	noticed [Causes]value.Time
}

func (e *Engine) newRule(name string, job *plan.Job, limits Limits) *rule {
	r := &rule{engine: e, summary: summarize(name, job, e.selects), stats: RuleStats{Name: name}}
	e.selects += len(job.Outputs)
	r.budget = state.Budget{MaxKeys: limits.Keys, MaxBytes: limits.Bytes, Refuse: r.refuse}
	r.Rule = op.Build(job, &op.Host{
		Wall: e.wall, Budget: &r.budget, Shared: &e.shared, DataSet: e.dataSet,
		Fail: r.fail, Undeclared: r.undeclared, Report: r.report,
		Waiting: e.waiting,
		Cell:    func(in *plan.Input, c *plan.Column) *value.Value { return e.input(in).cell(c) },
		Policy:  func(in *plan.Input) timeline.Policy { return e.input(in).Policy },
		Sink: func(out *plan.Output) func(*timeline.Row, []value.Field, string) {
			return r.sink(r.summary.Selects[slices.Index(job.Outputs, out)])
		},
	})
	for _, feed := range r.Feeds {
		in := e.input(feed.Scan.Input)
		if in.connect(feed); !slices.Contains(r.inputs, in) {
			r.inputs = append(r.inputs, in)
		}
	}
	if e.hooks.Reading != nil {
		r.plot()
	}
	return r
}

func (r *rule) sink(s *Select) func(*timeline.Row, []value.Field, string) {
	result := &Result{Select: s}
	return func(row *timeline.Row, fields []value.Field, alarm string) {
		r.stats.Results++
		result.Time, result.Late, result.Key, result.Fields, result.Alarm = row.Time, row.Late, row.Label, fields, alarm
		r.engine.hooks.Result(result)
	}
}

func (r *rule) plot() {
	var series []Series
	var reading Reading
	for _, s := range r.Plot(func(i int, row *timeline.Row, v float64) {
		reading = Reading{Series: &series[i], Key: row.Label, Time: row.Time, Value: v}
		r.engine.hooks.Reading(&reading)
	}) {
		series = append(series, Series{Rule: r.stats.Name, Name: s.Name, Thresholds: s.Thresholds, LimitOf: s.LimitOf})
	}
}

// count counts something, and reports whether it is time to put a sample into words and give it to notice.
func (r *rule) count(cause Cause) bool {
	r.stats.Counts[cause]++
	now := r.engine.wall.Now
	if last := r.noticed[cause]; r.stats.Counts[cause] > 1 && now >= last && now.Sub(last) < value.Second {
		return false
	}
	r.noticed[cause] = now
	return true
}

func (r *rule) notice(cause Cause, format string, args ...any) {
	r.stats.LastError = fmt.Sprintf(format, args...)
	if hear := r.engine.hooks.Notice; hear != nil {
		hear(Notice{Rule: r.stats.Name, Cause: cause, Detail: r.stats.LastError, Count: r.stats.Counts[cause]})
	}
}

func sample(v value.Value) string { return fmt.Sprintf("%.60s", value.AppendJSON(nil, v)) }

func (r *rule) fail(cause string, v value.Value) {
	if !r.count(NullConversion) {
		return
	}
	if !v.IsNull() {
		cause += ": " + sample(v)
	}
	r.notice(NullConversion, "%s", cause)
}

func (r *rule) undeclared(column string, kind value.Kind, v value.Value) {
	if r.count(Undeclared) {
		r.notice(Undeclared, "a row was dropped because CREATE TABLE makes %s a %v, and it is %s", column, kind, sample(v))
	}
}

func (r *rule) refuse() {
	if !r.count(Refused) {
		return
	}
	if b := &r.budget; b.Admits(0) {
		r.notice(Refused, "a new key was refused, as the rule has %d: check what the rule takes as its key, or raise limits.keys_per_rule", b.MaxKeys)
	} else {
		r.notice(Refused, "an event was refused, as the rule's state takes %d KB: shorten its windows, or raise limits.memory_per_rule", b.Bytes>>10)
	}
}

// counts gives the rule's counts. Its events are counted once for all rules, on the inputs.
func (r *rule) counts() RuleStats {
	s := r.stats
	for _, in := range r.inputs {
		s.Events += in.passed
	}
	return s
}

func (r *rule) keys() (most int) {
	for _, s := range r.States {
		most = max(most, s.Len())
	}
	return most
}

func (r *rule) report(what timeline.Report) {
	cause := NoTime + Cause(what.Incident)
	if !r.count(cause) {
		return
	}
	event := "an event"
	if what.Key != "" {
		event = fmt.Sprintf("an event of %.60q", op.Label(what.Key))
	}
	switch cause {
	case NoTime:
		r.notice(cause, "%s has no readable time, and its timeline is at %v: check the field that TIMESTAMP BY names", event, what.Line)
	case OutOfOrder:
		r.notice(cause, "%s dated %v is behind its timeline's limit of %v: out_of_order on the input allows for that", event, what.Claimed, what.Line)
	case Late:
		r.notice(cause, "%s dated %v is before the input's late limit of %v", event, what.Claimed, what.Line)
	case Odd:
		r.notice(cause, "%s dated %v is far from its timeline at %v: check the sensor's clock", event, what.Claimed, what.Line)
	case Dropped:
		r.notice(cause, "%s was discarded, as the input's policy is drop", event)
	case RunPast:
		r.notice(cause, "%s dated %v came after its timeline had run on to %v, which will now wait longer", event, what.Claimed, what.Line)
	default:
		r.notice(cause, "%s moved its timeline from %v to %v: the sensor's clock seems to have been set", event, what.Line, what.Claimed)
	}
}
