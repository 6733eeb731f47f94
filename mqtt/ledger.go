package mqtt

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
)

// A Receipt identifies a delivery: a hash of its topic and payload, its packet
// id, and whether the broker says that it has sent it before. It is 0 at QoS 0.
type Receipt uint64

const (
	receiptBytes         = 6 // the hash, then the id
	receiptDup   Receipt = 1 << (8 * receiptBytes)
)

func newReceipt(id uint16, dup bool, topicAndPayload []byte) Receipt {
	r := Receipt(id)<<32 | Receipt(crc32.ChecksumIEEE(topicAndPayload))
	if dup {
		r |= receiptDup
	}
	return r
}

func (r Receipt) id() uint16 { return uint16(r >> 32) }

// ledgerSize covers what a link leaves unacknowledged, and as many
// acknowledgements again lost on their way. It is far short of the 65,535
// deliveries after which a broker that counts upward uses an id again.
const ledgerSize = 2 * maxUnacked

// A Ledger recognises redeliveries from one broker, by remembering the latest
// receipts. Equal payloads are told apart by their packet ids.
//
// To survive a crash it is saved with each checkpoint, and on recovery admits
// again the receipts journalled since. The zero value is empty.
type Ledger struct {
	ring   []Receipt
	oldest int
}

// Admit reports whether r is a delivery not seen before, and remembers it.
func (l *Ledger) Admit(r Receipt) bool {
	if r == 0 {
		return true
	}
	if r&receiptDup != 0 && l.latest(r.id()) == r&^receiptDup {
		return false
	}
	if len(l.ring) < ledgerSize {
		l.ring = append(l.ring, r&^receiptDup)
	} else {
		l.ring[l.oldest] = r &^ receiptDup
		l.oldest = (l.oldest + 1) % ledgerSize
	}
	return true
}

// latest scans, as redeliveries are rare and their receipts recent.
func (l *Ledger) latest(id uint16) Receipt {
	for _, part := range [][]Receipt{l.ring[:l.oldest], l.ring[l.oldest:]} {
		for _, r := range slices.Backward(part) {
			if r.id() == id {
				return r
			}
		}
	}
	return 0
}

// Forget empties the ledger, for a new session, whose packet ids start again.
func (l *Ledger) Forget() { *l = Ledger{ring: l.ring[:0]} }

// MarshalBinary returns at most 96 KB, and never fails.
func (l *Ledger) MarshalBinary() ([]byte, error) {
	b := make([]byte, 0, len(l.ring)*receiptBytes)
	for i := range l.ring {
		r := l.ring[(l.oldest+i)%len(l.ring)]
		b = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint32(b, uint32(r)), r.id())
	}
	return b, nil
}

// UnmarshalBinary replaces the ledger with a saved one.
func (l *Ledger) UnmarshalBinary(b []byte) error {
	if len(b)%receiptBytes != 0 {
		return errors.New("the saved receipts are cut short")
	}
	l.Forget()
	for r := range slices.Chunk(b, receiptBytes) {
		l.Admit(Receipt(binary.LittleEndian.Uint32(r)) | Receipt(binary.LittleEndian.Uint16(r[4:]))<<32)
	}
	return nil
}
