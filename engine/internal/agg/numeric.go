package agg

import (
	"math"

	"weir/engine/value"
)

// Count is COUNT.
type Count struct{}

func (Count) width() int { return 1 }

func (Count) add(acc, _ []value.Value) int {
	acc[0] = value.Int(acc[0].Int() + 1)
	return 0
}

func (Count) merge(acc, later []value.Value) { acc[0] = value.Int(acc[0].Int() + later[0].Int()) }

func (Count) result(acc []value.Value) value.Value { return value.Int(acc[0].Int()) }

// Sum is SUM of numbers. It keeps the total, which is a bigint for as long as that is exact, and the rounding
// error that a float total has built up.
type Sum struct{}

func (Sum) width() int { return 2 }

func (Sum) add(acc, args []value.Value) int {
	addUp(acc, args[0])
	return 0
}

func addUp(acc []value.Value, x value.Value) {
	total := acc[0]
	if total.IsNull() {
		acc[0] = x
		return
	}
	if total.Kind() == value.KindInt && x.Kind() == value.KindInt {
		if sum := total.Int() + x.Int(); (sum > total.Int()) == (x.Int() > 0) {
			acc[0] = value.Int(sum)
			return
		}
	}
	a, b := float(total), float(x)
	sum := a + b
	if math.Abs(a) < math.Abs(b) {
		a, b = b, a
	}
	acc[0], acc[1] = value.Float(sum), value.Float(acc[1].Float()+((a-sum)+b))
}

func (Sum) merge(acc, later []value.Value) {
	if !later[0].IsNull() {
		addUp(acc, later[0])
		acc[1] = value.Float(acc[1].Float() + later[1].Float())
	}
}

func (Sum) result(acc []value.Value) value.Value {
	if acc[0].Kind() != value.KindFloat {
		return acc[0]
	}
	return value.Float(acc[0].Float() + acc[1].Float())
}

// Avg is AVG of numbers: a Sum, then a Count.
type Avg struct{}

func (Avg) width() int { return 3 }

func (Avg) add(acc, args []value.Value) int {
	addUp(acc, args[0])
	return Count{}.add(acc[2:], args)
}

func (Avg) merge(acc, later []value.Value) {
	Sum{}.merge(acc, later)
	Count{}.merge(acc[2:], later[2:])
}

func (Avg) result(acc []value.Value) value.Value {
	if acc[0].IsNull() {
		return value.Value{}
	}
	return value.Float(float(Sum{}.result(acc)) / float64(acc[2].Int()))
}

// Spread is VAR, VARP, STDEV or STDEVP of numbers. It keeps the count, the mean and the sum of squared
// deviations.
type Spread struct{ Population, Root bool }

func (Spread) width() int { return 3 }

func (s Spread) add(acc, args []value.Value) int {
	s.merge(acc, []value.Value{value.Int(1), value.Float(float(args[0])), {}})
	return 0
}

func (Spread) merge(acc, later []value.Value) {
	n, m := float64(acc[0].Int()), float64(later[0].Int())
	switch {
	case m == 0:
	case n == 0:
		copy(acc, later)
	default:
		gap := later[1].Float() - acc[1].Float()
		acc[0] = value.Int(acc[0].Int() + later[0].Int())
		acc[1] = value.Float(acc[1].Float() + gap*(m/(n+m)))
		acc[2] = value.Float(acc[2].Float() + later[2].Float() + gap*gap*(n*m/(n+m)))
	}
}

func (s Spread) result(acc []value.Value) value.Value {
	freedom := acc[0].Int()
	if !s.Population {
		freedom--
	}
	if freedom <= 0 {
		return value.Value{}
	}
	variance := acc[2].Float() / float64(freedom)
	if s.Root {
		return value.Float(math.Sqrt(variance))
	}
	return value.Float(variance)
}

func float(number value.Value) float64 {
	if number.Kind() == value.KindFloat {
		return number.Float()
	}
	return float64(number.Int())
}
