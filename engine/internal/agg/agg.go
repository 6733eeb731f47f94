// Package agg computes aggregates over a queue of time slices. Accumulators add and merge but never subtract,
// since subtraction would keep the rounding error of one huge reading for ever.
package agg

import "weir/engine/value"

// Func is an aggregate. It is also a merger or a holistic. Its accumulator is a few values, all NULL when empty.
type Func interface {
	width() int
	// add takes one row's arguments, the first of which is not NULL, and gives the memory that this took.
	add(acc, args []value.Value) (grown int)
}

// merger is an aggregate whose accumulators combine in bounded time.
type merger interface {
	// merge adds the rows of a later accumulator, whose memory it may share but must not change.
	merge(acc, later []value.Value)
	result(acc []value.Value) value.Value
}

// holistic is an aggregate that needs every value. The first value of its accumulator is an array of them.
type holistic interface{ newBag() bag }

// bag follows the values of a moving window. They leave in the batches and the order in which they came.
type bag interface {
	enter(values []value.Value)
	leave(values []value.Value)
	result() value.Value
}

// Holistic reports whether f keeps every value rather than a total.
func Holistic(f Func) bool {
	_, ok := f.(holistic)
	return ok
}
