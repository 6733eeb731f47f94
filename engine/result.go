package engine

import "weir/engine/value"

// Hooks receive what an Engine gives out, during the call that causes it. What they get is borrowed.
type Hooks struct {
	Result func(*Result)
	// Notice, if set, hears of each Cause per rule at most once a second of the engine's clock.
	Notice func(Notice)
	// Reading, if set, gets every value of every Series, and makes the engine fill Result.Key.
	Reading func(*Reading)
}

// Result is one row of output.
type Result struct {
	Select *Select
	Time   value.Time
	// Late says that the row adds to a window that was already given.
	Late bool
	// Fields are the columns, with unique names. An alarm's end with the "alarm" record.
	Fields []value.Field
	// Alarm is "raised", "repeated" or "cleared" for a SELECT with ALARM, and else empty.
	Alarm string
	// Key is the row's key as people write it, only if Hooks.Reading is set.
	Key string
}

// Selected gives the columns of the select list as a record, without the "alarm" record.
func (r *Result) Selected() value.Value {
	if r.Alarm != "" {
		return value.Record(r.Fields[:len(r.Fields)-1])
	}
	return value.Record(r.Fields)
}

// Reading is one point of a Series.
type Reading struct {
	Series *Series
	Key    string
	Time   value.Time
	Value  float64
}

// Series is a quantity that a rule compares, aggregates or looks back on.
type Series struct {
	Rule       string
	Name       string // as the query spells it, made unique in the rule
	Thresholds []float64
	// LimitOf, for a threshold that comes from a table, is the Name of the series that it is compared with.
	LimitOf string
}
