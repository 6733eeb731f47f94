package payload

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"weir/engine/value"
)

const (
	sampleBytes = 60
	causeBytes  = 200
)

// Misfit is a payload that could not be read. It owns its memory, and its text is short and safe to log.
type Misfit struct {
	cause   error
	options *Options
	size    int
	sample  []byte
	// Sparkplug is known by its topics.
	sparkplugTopic bool
}

func (d *Decoder) misfit(data []byte, cause error) *Misfit {
	return &Misfit{
		cause: cause, options: &d.options, size: len(data), sample: bytes.Clone(data[:min(len(data), sampleBytes)]),
		sparkplugTopic: strings.HasPrefix(d.topic, sparkplugNamespace),
	}
}

// Error gives the cause, the start of the payload, and the setting that would probably read it.
func (m *Misfit) Error() string {
	// A library may quote the payload in its error.
	cause := strings.Map(printable, fmt.Sprintf("%.*s", causeBytes, m.cause))
	sample := strconv.Quote(string(m.sample))
	if !readable(m.sample) {
		sample = fmt.Sprintf("hex %.*x", sampleBytes/3, m.sample)
	}
	text := fmt.Sprintf("%s; payload of %d bytes starts %s", cause, m.size, sample)
	switch likely := m.likely(); {
	case m.OverLimit():
	case likely == "gzip" && !m.options.Gzip:
		text += "; it looks compressed: set gzip: true"
	case likely == "gzip" || likely == "":
	case likely != m.options.Format:
		text += fmt.Sprintf("; it looks like %s: set format: %[1]s, or read its topic with another input", likely)
	case m.options.Gzip && strings.HasPrefix(cause, "not gzip"):
		text += "; it looks like plain " + likely + ": remove gzip"
	}
	return text
}

// OverLimit reports whether the payload was refused for its size or depth, and so may be well formed.
func (m *Misfit) OverLimit() bool { return overLimit(m.cause) }

// likely guesses the format from the sample. It gives "" if nothing fits.
func (m *Misfit) likely() string {
	s := value.Borrow(m.sample)
	text := strings.TrimSpace(value.Borrow(trim(m.sample)))
	line, _, _ := strings.Cut(text, "\n")
	_, afterSpace, _ := strings.Cut(line, " ")
	switch {
	case strings.HasPrefix(s, "\x1f\x8b"):
		return "gzip"
	case text == "":
		return ""
	case text[0] == '{' || text[0] == '[':
		return "json"
	case m.sparkplugTopic || s[0] == 0x08: // the tag of a Sparkplug timestamp
		return "sparkplug"
	case s[0] >= 0x80 && s[0] <= 0xbf || strings.HasPrefix(s, "\xd9\xd9\xf7"): // an array, a map or CBOR's own mark
		return "cbor"
	case !readable(m.sample):
		return ""
	case strings.Contains(afterSpace, "=") || len(line) == sampleBytes && strings.Contains(line, "="):
		return "influx"
	case strings.ContainsAny(line, ",;\t"):
		return "csv"
	}
	return "text"
}

// readable reports whether a sample is text, allowing that its last character may be cut short.
func readable(sample []byte) bool {
	for i, r := range value.Borrow(sample) {
		if r == utf8.RuneError && i <= sampleBytes-utf8.UTFMax || r < '\t' {
			return false
		}
	}
	return true
}

func printable(r rune) rune {
	if strconv.IsPrint(r) {
		return r
	}
	return '?'
}

// limitError is a payload that may be well formed, but is past a limit.
type limitError string

func (e limitError) Error() string { return string(e) }

func overLimit(err error) bool {
	_, over := errors.AsType[limitError](err)
	return over
}

const raiseSize = "send smaller batches, or raise limits.payload_size"

func tooLarge(limit int) error {
	return limitError(fmt.Sprintf("larger than the limit of %d bytes: %s", limit, raiseSize))
}

func tooMany(limit int) error {
	return limitError(fmt.Sprintf("too many values for a size limit of %d bytes: %s", limit, raiseSize))
}

func tooDeep(limit int) error {
	return limitError(fmt.Sprintf("nested more than %d deep: flatten it, or raise limits.payload_depth", limit))
}
