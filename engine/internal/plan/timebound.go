package plan

import (
	"math"
	"slices"
	"strings"
	"time"

	"weir/engine/value"
)

// timeBound narrows a join to what a condition on DATEDIFF(unit, left, right) allows. It reports whether that
// says it all, so that the condition need not be tested as well.
func (s scope) timeBound(join *Join, e *Expr) (exact bool) {
	if !e.Is("=", "<", "<=", ">", ">=", "BETWEEN") {
		return false
	}
	op, args := e.Func.Name, e.Args
	if len(args) == 2 && args[0].IsConst() {
		op, args = strings.NewReplacer("<", ">", ">", "<").Replace(op), []*Expr{args[1], args[0]}
	}
	unit, ok := elapsedUnit(args[0])
	if !ok {
		return false
	}
	var limits []value.Duration
	for _, arg := range args[1:] {
		n, ok := arg.Const.AsFloat()
		if !ok {
			return false
		}
		limits = append(limits, value.Duration(math.Round(max(-1e15, min(n*float64(unit), 1e15)))))
	}
	low, high := limits[0], limits[len(limits)-1]
	switch op {
	case "<":
		low, high = -longestWait, high-value.Tick
	case "<=":
		low = -longestWait
	case ">":
		low, high = low+value.Tick, longestWait
	case ">=":
		high = longestWait
	}
	from, to := args[0].Args[0], args[0].Args[1]
	if from.Column == nil || to.Column == nil || from.Column.Index == to.Column.Index {
		return false
	}
	if from.Column.Index == 1 {
		from, low, high = to, -high, -low
	}
	// After an earlier join, the left row may be later than the source that the condition names.
	slack := s.sources[slices.IndexFunc(s.sources, func(src *source) bool { return src.time.Print == from.Print })].slack
	join.Low, join.High = max(join.Low, low-slack), min(join.High, high)
	return slack == 0 && from.Column.From[0].RowTime
}

func elapsedUnit(e *Expr) (value.Duration, bool) {
	if e.Func == nil {
		return 0, false
	}
	text, ok := strings.CutPrefix(e.Func.Name, "elapsed ")
	unit, err := time.ParseDuration(text)
	return value.DurationOf(unit), ok && err == nil
}
