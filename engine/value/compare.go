package value

import (
	"cmp"
	"slices"
	"strings"
)

// Compare is what < and > mean. Text counts as the number, bit or datetime (in UTC) that it is compared
// with, and two texts that both spell numbers compare as numbers. It is not ok for NULL, nor for kinds that
// do not compare.
func Compare(a, b Value) (order int, ok bool) {
	ka, kb := a.Kind(), b.Kind()
	switch {
	case ka == KindFloat && kb == KindFloat:
		return compareFloats(a.Float(), b.Float()), true
	case ka == kb && (ka == KindInt || ka == KindDatetime):
		return cmp.Compare(a.Int(), b.Int()), true
	}
	if x, ok := a.Number(); ok {
		if y, ok := b.Number(); ok {
			return compareNumbers(x, y), true
		}
	}
	switch {
	case ka == KindText && kb == KindText:
		return strings.Compare(a.Text(), b.Text()), true
	case ka == KindText:
		order, ok = compareToText(b, a.Text())
		return -order, ok
	case kb == KindText:
		return compareToText(a, b.Text())
	}
	return 0, false
}

func compareToText(v Value, s string) (order int, ok bool) {
	switch v.Kind() {
	case KindDatetime:
		if t, _, ok := ParseTime(s, nil); ok {
			return cmp.Compare(v.Time(), t), true
		}
	case KindBit, KindInt, KindFloat:
		if set, ok := parseBit(s); ok {
			return compareNumbers(v, Bit(set)), true
		}
	}
	return 0, false
}

func compareNumbers(a, b Value) int {
	switch floatA, floatB := a.Kind() == KindFloat, b.Kind() == KindFloat; {
	case floatA && floatB:
		return compareFloats(a.Float(), b.Float())
	case floatA:
		return -compareIntToFloat(b.Int(), a.Float())
	case floatB:
		return compareIntToFloat(a.Int(), b.Float())
	}
	return cmp.Compare(a.Int(), b.Int())
}

// compareFloats spares cmp.Compare's tests for NaN, which no value holds.
func compareFloats(a, b float64) int {
	switch {
	case a < b:
		return -1
	case a > b:
		return 1
	}
	return 0
}

// compareIntToFloat is exact: rounding n can hide a difference, but never reverse one.
func compareIntToFloat(n int64, f float64) int {
	if order := compareFloats(float64(n), f); order != 0 {
		return order
	}
	if f == 1<<63 {
		return -1
	}
	return cmp.Compare(n, int64(f))
}

// Equal is what = means for values that are not NULL. It follows Compare, but two texts must be the same
// to the letter ('007' is not '7'), records and arrays are equal if their members are, and kinds that do not
// compare are unequal. NULL equals only NULL.
func Equal(a, b Value) bool {
	if kind := a.Kind(); kind == b.Kind() {
		switch kind {
		case KindNull:
			return true
		case KindText:
			return a.Text() == b.Text()
		case KindArray:
			return slices.EqualFunc(a.Items(), b.Items(), Equal)
		case KindRecord:
			return equalFields(a.Fields(), b.Fields())
		}
	}
	order, ok := Compare(a, b)
	return ok && order == 0
}

func equalFields(a, b []Field) bool {
	if len(a) != len(b) {
		return false
	}
	if !slices.EqualFunc(a, b, func(x, y Field) bool { return x.Name == y.Name }) {
		byName := func(x, y Field) int { return strings.Compare(x.Name, y.Name) }
		a, b = slices.SortedStableFunc(slices.Values(a), byName), slices.SortedStableFunc(slices.Values(b), byName)
	}
	return slices.EqualFunc(a, b, func(x, y Field) bool { return x.Name == y.Name && Equal(x.Value, y.Value) })
}

// Order is a total order, for MIN, MAX and ORDER BY: NULL, then numbers with bits and numeric text,
// datetimes, other text, records and arrays. All records tie, and so do all arrays.
func Order(a, b Value) int {
	x, numberA := a.Number()
	y, numberB := b.Number()
	ka, kb := a.Kind(), b.Kind()
	switch {
	case numberA && numberB:
		return compareNumbers(x, y)
	case numberA:
		ka = KindFloat
	case numberB:
		kb = KindFloat
	case ka == KindDatetime && kb == KindDatetime:
		return cmp.Compare(a.Time(), b.Time())
	}
	return cmp.Or(cmp.Compare(ka, kb), strings.Compare(a.Text(), b.Text()))
}

// AppendMatchKey adds bytes that are the same for any two values that = finds equal. Others may share them
// too, so a match must be checked.
func AppendMatchKey(b []byte, v Value) []byte {
	if s := v.Text(); s != "" {
		if n, ok := ParseNumber(s); ok {
			v = n
		} else if set, ok := parseBit(s); ok {
			v = Bit(set)
		} else if t, _, ok := ParseTime(s, nil); ok {
			v = Datetime(t)
		}
	}
	switch kind := v.Kind(); kind {
	case KindDatetime:
		// The text may have been written in any zone, and zones are whole quarter hours apart.
		v = Datetime(v.Time() % Time(15*Minute))
	case KindRecord, KindArray:
		return append(b, byte(kind))
	}
	return AppendKey(b, v)
}
