package mqtt

import (
	"bufio"
	"bytes"
	"reflect"
	"testing"
	"testing/iotest"
	"time"

	packets5 "github.com/eclipse/paho.golang/packets"
	packets3 "github.com/eclipse/paho.mqtt.golang/packets"
	"pgregory.net/rapid"
)

func TestFramesAgreeWithPaho(t *testing.T) {
	const limit = 100
	rapid.Check(t, func(t *rapid.T) {
		topic, payload := rapid.StringMatching(`[a-z/]{1,200}`).Draw(t, "topic"), rapid.SliceOfN(rapid.Byte(), 0, 3*limit).Draw(t, "payload")
		want := delivery{qos: rapid.ByteRange(0, 2).Draw(t, "qos"), retained: rapid.Bool().Draw(t, "retained"), topicLen: len(topic), size: len(payload)}
		if want.qos > 0 {
			want.id, want.dup = rapid.Uint16Min(1).Draw(t, "id"), rapid.Bool().Draw(t, "dup")
		}
		var stream bytes.Buffer
		var err error
		v5 := rapid.Bool().Draw(t, "v5")
		if v5 {
			properties := &packets5.Properties{ContentType: rapid.StringMatching(`[a-z]{0,200}`).Draw(t, "type")}
			_, err = (&packets5.Publish{Topic: topic, Payload: payload, QoS: want.qos, PacketID: want.id, Duplicate: want.dup, Retain: want.retained, Properties: properties}).WriteTo(&stream)
		} else {
			header := packets3.FixedHeader{MessageType: packets3.Publish, Qos: want.qos, Dup: want.dup, Retain: want.retained}
			err = (&packets3.PublishPacket{FixedHeader: header, TopicName: topic, MessageID: want.id, Payload: payload}).Write(&stream)
		}
		if err != nil {
			t.Fatal(err)
		}
		if want.data = []byte(topic); len(payload) <= limit {
			want.data = append(want.data, payload...)
		}
		stream.Write([]byte{typePingresp, 0})

		f := frameReader{r: bufio.NewReaderSize(iotest.HalfReader(&stream), 16), v5: v5, maxPayload: limit}
		var got delivery
		first, length, _ := f.header()
		if err := f.delivery(&got, first, length); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v; wanted %+v", got, err, want)
		}
		if first, _, _ := f.header(); first != typePingresp {
			t.Fatalf("the next packet starts with %#x", first)
		}
	})
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x32\x07\x00\x01a\x00\x01hi\xd0\x00"), false)
	f.Add([]byte("\x3b\x0a\x00\x01a\x00\x01\x02\x0b\x07hi\x90\x04\x00\x01\x00\x01"), true)
	f.Add([]byte("\x30\xff\xff\xff\x7f\x00\x01a"), false)
	f.Fuzz(func(t *testing.T, stream []byte, v5 bool) {
		source := bytes.NewReader(stream)
		frames := frameReader{r: bufio.NewReaderSize(source, 16), v5: v5, maxPayload: 8}
		left := func() int { return source.Len() + frames.r.Buffered() }
		var d delivery
		for {
			first, length, err := frames.header()
			before := left()
			if err == nil && first&typeMask == typePublish {
				err = frames.delivery(&d, first, length)
			} else if err == nil {
				_, _, err = frames.answer(first, length)
			}
			if err != nil {
				return
			}
			if before-left() != length || len(d.data) > d.topicLen+frames.maxPayload {
				t.Fatalf("read %d bytes of a packet of %d, and held %d", before-left(), length, len(d.data))
			}
		}
	})
}

func TestReceivingAllocatesNothing(t *testing.T) {
	packet := append([]byte("\x32\x5b\x00\x06in/abc\x00\x01\x00"), make([]byte, 80)...)
	source := bytes.NewReader(nil)
	w := &wire{protocol: V5, inbox: newInbox(nil), frames: frameReader{r: bufio.NewReader(source), v5: true, maxPayload: 100}}
	w.inbox.begin(w, Event{Kind: Connected})
	if n := testing.AllocsPerRun(1000, func() {
		source.Reset(packet)
		first, length, _ := w.frames.header()
		err := w.receiveMessage(first, length)
		events, mark := w.inbox.take()
		if w.inbox.ack(mark); err != nil || events[len(events)-1].Topic != "in/abc" || len(w.queued) != ackSize {
			t.Fatal(events, err)
		}
		w.queued = w.queued[:0]
	}); n != 0 {
		t.Errorf("%v allocations a message", n)
	}
}

func TestTheLedger(t *testing.T) {
	var ledger Ledger
	admit := func(id uint16, dup bool, data string, want bool) {
		t.Helper()
		if ledger.Admit(newReceipt(id, dup, []byte(data))) != want {
			t.Fatalf("id %d, dup %t, %q: wanted %t", id, dup, data, want)
		}
	}
	admit(1, false, "a", true)
	admit(1, true, "a", false)
	admit(2, true, "a", true) // its first sending was lost
	admit(2, true, "a", false)
	admit(1, false, "a", true) // the id is used again
	admit(1, true, "b", true)
	admit(1, true, "a", true)
	ledger.Forget()
	admit(2, true, "a", true)

	for i := range 65535 {
		admit(uint16(i+1), false, "same", true)
	}
	saved, _ := ledger.MarshalBinary()
	if ledger = (Ledger{}); ledger.UnmarshalBinary(saved[1:]) == nil || ledger.UnmarshalBinary(saved) != nil {
		t.Fatal("only the whole ledger should load")
	}
	admit(1, true, "same", true) // the ids have come round
	admit(65535, true, "same", false)
	admit(65535-ledgerSize+2, true, "same", false)
}

func TestASmallWindowIsLearnt(t *testing.T) {
	// rounds has 32 messages come, some time after each acknowledgement, which comes every two seconds.
	rounds := func(after time.Duration) *window {
		w, now := &window{nominal: window5}, time.Unix(0, 0)
		for range 4 {
			w.arrived(now.Add(after), 32, 32)
			now = now.Add(2 * time.Second)
			w.acknowledging(now, 32)
		}
		return w
	}
	if size := rounds(time.Second).size(); size != window5 {
		t.Errorf("a logger's batches gave a window of %d", size)
	}
	w := rounds(10 * time.Millisecond)
	if w.size() != 32 {
		t.Errorf("a broker that stops at 32 gave a window of %d", w.size())
	}
	if w.arrived(time.Unix(100, 0), 33, 33); w.size() != window5 {
		t.Errorf("a limit that was passed gave a window of %d", w.size())
	}
}

func TestTwinsOn311AreDroppedOnlyDuringAChange(t *testing.T) {
	var twins twinFilter
	kept := func(payloads string) (kept string) {
		for _, payload := range payloads {
			*twins.next() = delivery{data: []byte{'t', byte(payload)}, topicLen: 1, size: 1}
			if !twins.isTwin() {
				kept += string(payload)
			}
		}
		return kept
	}
	twins.changing.Store(true)
	before := kept("aaa")
	twins.subscribed()
	during := kept("aaaabbc")
	twins.changing.Store(false)
	if after := kept("ccc"); before != "aaa" || during != "aabc" || after != "ccc" {
		t.Errorf("kept %s, %s, %s", before, during, after)
	}
}
