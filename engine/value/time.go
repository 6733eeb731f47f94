package value

import (
	"strings"
	"time"
)

// Time is an instant in UTC, in ticks of 100 ns since 0001-01-01T00:00Z, which is also where windows are
// aligned.
type Time int64

// Duration is a length of time in ticks of 100 ns. Unlike time.Duration, it can span any two instants.
type Duration int64

const (
	Tick        Duration = 1
	Microsecond          = 10 * Tick
	Millisecond          = 1000 * Microsecond
	Second               = 1000 * Millisecond
	Minute               = 60 * Second
	Hour                 = 60 * Minute
	Day                  = 24 * Hour
)

const (
	// UnixEpoch is 1970-01-01T00:00Z.
	UnixEpoch = Time(719162 * Day)
	// MaxTime is the last instant of the year 9999.
	MaxTime = Time(3652059*Day - Tick)
)

// TimeOf converts from the standard library's time, dropping what is finer than a tick.
func TimeOf(t time.Time) Time {
	return UnixEpoch + Time(t.Unix())*Time(Second) + Time(t.Nanosecond()/100)
}

// DurationOf converts from the standard library's duration, dropping what is finer than a tick.
func DurationOf(d time.Duration) Duration { return Duration(d / 100) }

// Std converts to the standard library's time, in UTC.
func (t Time) Std() time.Time {
	return time.Unix(int64(t/Time(Second)-UnixEpoch/Time(Second)), int64(t%Time(Second))*100).UTC()
}

// Add gives the instant d after t.
func (t Time) Add(d Duration) Time { return t + Time(d) }

// Sub gives the time from u to t.
func (t Time) Sub(u Time) Duration { return Duration(t - u) }

// Std converts to the standard library's duration, which stops at about 292 years either way.
func (d Duration) Std() time.Duration {
	const most = Duration(1<<63-1) / 100
	return time.Duration(max(-most, min(d, most))) * 100
}

func (d Duration) String() string { return d.Std().String() }

// Short writes a length of time as people type it, without the zero parts at the end of String's form.
func (d Duration) Short() string {
	text := d.String()
	for _, zeros := range [...]string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zeros) {
			text = text[:len(text)-2]
		}
	}
	return text
}

// Short writes an instant as people type it, without the zeros at the end of its fraction.
func (t Time) Short() string { return t.Std().Format(time.RFC3339Nano) }
