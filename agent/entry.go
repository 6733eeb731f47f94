package agent

import (
	"encoding/binary"
	"errors"

	"weir/engine/value"
	"weir/mqtt"
)

// An entry is one thing that moves the machine, and one record of the journal.
type entry struct {
	kind entryKind
	flag bool
	// number is a time or a receipt, and length a duration.
	number uint64
	length value.Duration
	// subject is a broker or a rule, and name a topic or a key.
	subject, name string
	data          []byte
}

// entryKind is part of the state format: never renumber one.
type entryKind byte

const (
	messageEntry      entryKind = 1 // subject sent data on the topic name, with the receipt number; flag: retained
	skippedEntry      entryKind = 2 // subject sent a message with the receipt number that no rule is to see
	advanceEntry      entryKind = 3 // the time is number, after waiting for length; flag: the clock is trusted
	stepEntry         entryKind = 4 // the clock was set by length
	connectedEntry    entryKind = 5 // subject is up; flag: it kept the session
	disconnectedEntry entryKind = 6 // subject is down
	heldEntry         entryKind = 7 // subject may hold the filters in data, which NULs separate
	shelveEntry       entryKind = 8 // the alarms of the rule subject for the key name are shelved for length
	forgetEntry       entryKind = 9 // the rule subject forgets the key name
)

const entryFlag = 0x80

func (e *entry) receipt() mqtt.Receipt { return mqtt.Receipt(e.number) }

func (e *entry) append(b []byte) []byte {
	head := byte(e.kind)
	if e.flag {
		head |= entryFlag
	}
	b = binary.AppendUvarint(append(b, head), e.number)
	b = binary.AppendUvarint(b, uint64(e.length))
	b = append(binary.AppendUvarint(b, uint64(len(e.subject))), e.subject...)
	b = append(binary.AppendUvarint(b, uint64(len(e.name))), e.name...)
	return append(b, e.data...)
}

var errEntry = errors.New("it is not a journal entry")

// parseEntry undoes append. The entry borrows from b.
func parseEntry(b []byte) (entry, error) {
	if len(b) == 0 {
		return entry{}, errEntry
	}
	e := entry{kind: entryKind(b[0] &^ entryFlag), flag: b[0]&entryFlag != 0}
	b, whole := b[1:], true
	number := func() uint64 {
		n, size := binary.Uvarint(b)
		b, whole = b[max(size, 0):], whole && size > 0
		return n
	}
	text := func() string {
		n := number()
		if n > uint64(len(b)) {
			n, whole = 0, false
		}
		s := value.Borrow(b[:n])
		b = b[n:]
		return s
	}
	e.number, e.length, e.subject, e.name = number(), value.Duration(number()), text(), text()
	if e.data = b; !whole || e.kind < messageEntry || e.kind > forgetEntry {
		return entry{}, errEntry
	}
	return e, nil
}
