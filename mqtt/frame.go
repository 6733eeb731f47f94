package mqtt

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"
)

const (
	readBuffer = 64 << 10
	maxAnswer  = 256 << 10 // of any packet but a message
)

// A frameReader splits a stream into packets, holding no more of a message
// than its topic and maxPayload. Errors are errMalformed or the stream's own.
type frameReader struct {
	r          *bufio.Reader
	v5         bool
	maxPayload int
}

// A delivery is a PUBLISH packet.
type delivery struct {
	qos           byte
	dup, retained bool
	id            uint16
	subscription  int    // the identifier of one that it matched, or 0
	data          []byte // the topic, and then the payload unless that is oversized
	topicLen      int
	size          int // of the payload
}

func (d *delivery) oversized() bool { return len(d.data) < d.topicLen+d.size }

// header returns a packet's first byte and the length of the rest.
func (f *frameReader) header() (first byte, length int, err error) {
	if first, err = f.r.ReadByte(); err != nil {
		return 0, 0, err
	}
	length, _, err = f.varint()
	return first, length, err
}

func (f *frameReader) varint() (value, size int, err error) {
	for size < 4 {
		b, err := f.r.ReadByte()
		if err != nil {
			return 0, 0, err
		}
		value |= int(b&0x7F) << (7 * size)
		if size++; b < 0x80 {
			return value, size, nil
		}
	}
	return 0, 0, errMalformed
}

// answer reads the rest of a packet that is not a message.
func (f *frameReader) answer(first byte, length int) (packet, body []byte, err error) {
	if length > maxAnswer {
		return nil, nil, errMalformed
	}
	packet = binary.AppendUvarint(append(make([]byte, 0, 5+length), first), uint64(length))
	packet, err = f.append(packet, length)
	return packet, packet[len(packet)-length:], err
}

// delivery reads the rest of a message into d, reusing d.data.
func (f *frameReader) delivery(d *delivery, first byte, length int) (err error) {
	*d = delivery{qos: first >> 1 & 3, dup: first&8 != 0, retained: first&1 != 0, data: recycle(d.data)}
	topicLen, err := f.uint16()
	if err != nil {
		return err
	}
	d.topicLen = int(topicLen)
	if d.data, err = f.append(d.data, d.topicLen); err != nil {
		return err
	}
	d.size = length - 2 - d.topicLen
	if d.qos > 0 {
		if d.id, err = f.uint16(); err != nil {
			return err
		}
		d.size -= 2
	}
	if f.v5 {
		if err := f.properties(d); err != nil {
			return err
		}
	}
	switch {
	case d.size < 0 || d.qos > 2 || d.qos > 0 && d.id == 0:
		return errMalformed
	case d.size > f.maxPayload:
		_, err = f.r.Discard(d.size)
	default:
		d.data, err = f.append(d.data, d.size)
	}
	return err
}

// properties skips a message's properties, noting a subscription identifier
// if it comes first, which is where Mosquitto puts it.
func (f *frameReader) properties(d *delivery) error {
	const subscriptionIdentifier = 0x0B
	length, size, err := f.varint()
	if err != nil {
		return err
	}
	if d.size -= size + length; d.size < 0 {
		return errMalformed
	}
	if start, _ := f.r.Peek(min(length, 5)); len(start) > 1 && start[0] == subscriptionIdentifier {
		id, _ := binary.Uvarint(start[1:])
		d.subscription = int(id)
	}
	_, err = f.r.Discard(length)
	return err
}

func (f *frameReader) uint16() (uint16, error) {
	high, err := f.r.ReadByte()
	if err != nil {
		return 0, err
	}
	low, err := f.r.ReadByte()
	return uint16(high)<<8 | uint16(low), err
}

// append lengthens b by n bytes, even if it cannot read them all.
func (f *frameReader) append(b []byte, n int) ([]byte, error) {
	b = slices.Grow(b, n)[:len(b)+n]
	_, err := io.ReadFull(f.r, b[len(b)-n:])
	return b, err
}
