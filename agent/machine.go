package agent

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"weir/engine"
	"weir/engine/value"
	"weir/mqtt"
	"weir/rules"
)

// A machine is everything that the journal moves. Only apply changes it, and the same entries always bring it to the
// same state: that is why recovery, which applies them again, ends where the crashed agent was.
type machine struct {
	*setup
	runner *rules.Runner
	progress
}

// progress is the part of a machine that is outside the engine.
type progress struct {
	Sessions []*session
	// Trusted is the last time that came from a trusted clock, and Doubted says that later ones did not.
	Trusted value.Time
	Doubted bool
}

// A session is what must be remembered of a broker's session.
type session struct {
	Broker string
	Up     bool
	Ledger mqtt.Ledger
	Held   []string
}

// errRedelivered is a message that has been applied before. It has changed nothing.
var errRedelivered = errors.New("the message is a redelivery")

// A panicError is a bug in the engine. It ends one entry, and never the agent: the broker would send the same
// message to the next one.
type panicError struct {
	cause any
	stack []byte
}

func (e *panicError) Error() string { return fmt.Sprint("internal error: ", e.cause) }

func newMachine(s *setup, origin *rules.Origin, hooks rules.Hooks) (*machine, error) {
	runner, err := s.set.NewRunner(origin, hooks)
	if err != nil {
		return nil, err
	}
	return &machine{setup: s, runner: runner}, nil
}

func (m *machine) apply(e *entry) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &panicError{cause, debug.Stack()}
		}
	}()
	switch engine := m.runner.Engine; e.kind {
	case messageEntry, skippedEntry:
		if !m.session(e.subject).Ledger.Admit(e.receipt()) {
			return errRedelivered
		}
		if e.kind == messageEntry {
			_, err = m.runner.Deliver(e.subject, e.name, e.data, e.flag)
		}
	case advanceEntry:
		if m.Doubted = !e.flag; e.flag {
			m.Trusted = value.Time(e.number)
		}
		engine.Advance(value.Time(e.number), e.length)
	case stepEntry:
		engine.StepClock(e.length)
	case connectedEntry, disconnectedEntry:
		s := m.session(e.subject)
		if s.Up = e.kind == connectedEntry; s.Up && !e.flag {
			s.Ledger.Forget()
		}
		engine.SetLink(s.Broker, s.Up)
	case heldEntry:
		m.session(e.subject).Held = strings.FieldsFunc(string(e.data), func(r rune) bool { return r == 0 })
	case shelveEntry:
		err = engine.Shelve(e.subject, e.name, e.length)
	case forgetEntry:
		err = engine.Forget(e.subject, e.name)
	}
	return err
}

func (m *machine) session(broker string) *session {
	for _, s := range m.Sessions {
		if s.Broker == broker {
			return s
		}
	}
	s := &session{Broker: strings.Clone(broker)}
	m.Sessions = append(m.Sessions, s)
	return s
}

// takeOver carries on from old, which must not be used again.
func (m *machine) takeOver(old *machine) []engine.Carried {
	m.progress = old.progress
	return m.runner.Engine.TakeOver(old.runner.Engine)
}

// blobs are what a checkpoint holds beside the engine's state.
func (m *machine) blobs() map[string][]byte {
	blobs := map[string][]byte{progressBlob: encode(&m.progress)}
	m.save(blobs)
	return blobs
}

// restore takes what blobs gave. The engine's own state comes in chunks.
func (m *machine) restore(blobs map[string][]byte) {
	if cbor.Unmarshal(blobs[progressBlob], &m.progress) != nil {
		m.progress = progress{} // a first start, or damage that the store has reported
	}
}

// replay applies a record of the journal again. It gives no results, as the outboxes have had them.
func (m *machine) replay(record []byte) error {
	e, err := parseEntry(record)
	if err == nil {
		m.runner.Muted = true
		_ = m.apply(&e) // what failed then fails now, and was reported then
		m.runner.Muted = false
	}
	return err
}
