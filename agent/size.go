package agent

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Size is a number of bytes. It is written as one, or with KB, MB or GB, which are powers of 1,024.
type Size int64

// UnmarshalText reads 65536, 64KB, 1.5 MB or 2GiB.
func (s *Size) UnmarshalText(text []byte) error {
	upper := strings.ToUpper(string(text))
	digits := strings.TrimRight(upper, " KMGIB")
	unit, known := map[string]float64{
		"": 1, "B": 1, "K": 1 << 10, "KB": 1 << 10, "KIB": 1 << 10, "M": 1 << 20, "MB": 1 << 20, "MIB": 1 << 20, "G": 1 << 30, "GB": 1 << 30, "GIB": 1 << 30,
	}[strings.TrimSpace(upper[len(digits):])]
	n, err := strconv.ParseFloat(digits, 64)
	if inRange := n >= 0 && n*unit < 1<<50; err != nil || !known || !inRange {
		return errors.New("must be a size\nwrite it as in 64KB, 48MB or 1GB")
	}
	*s = Size(n * unit)
	return nil
}

// String rounds to the unit that suits a reader.
func (s Size) String() string {
	n, units := float64(s), []string{"B", "KB", "MB", "GB"}
	for n >= 1<<10 && len(units) > 1 {
		n, units = n/(1<<10), units[1:]
	}
	return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64) + " " + units[0]
}

// clamped fits an int on 32-bit machines too.
func (s Size) clamped() int { return int(min(s, math.MaxInt)) }
