package payload

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"weir/engine/value"
)

// These write protobuf fields by the numbers in the Sparkplug specification.
func number(field protowire.Number, n uint64) string { return string(appendWireNumber(nil, field, n)) }

func sized(field protowire.Number, parts ...string) string {
	return string(appendWireBytes(nil, field, []byte(strings.Join(parts, ""))))
}

func float(f float32) string {
	return string(protowire.AppendFixed32([]byte{12<<3 | 5}, math.Float32bits(f)))
}

func metricOf(parts ...string) string { return sized(2, parts...) }

func born(name string, alias, datatype uint64, rest ...string) string {
	return metricOf(sized(1, name), number(2, alias), number(4, datatype), strings.Join(rest, ""))
}

func bdSeq(n uint64) string { return metricOf(sized(1, "bdSeq"), number(4, 4), number(11, n)) }

const (
	nbirth, ndata, ndeath = "spBv1.0/g/NBIRTH/n", "spBv1.0/g/NDATA/n", "spBv1.0/g/NDEATH/n"
	dbirth, ddata, ddeath = "spBv1.0/g/DBIRTH/n/d", "spBv1.0/g/DDATA/n/d", "spBv1.0/g/DDEATH/n/d"
)

func sparkplug(tb testing.TB, fields ...string) *Decoder {
	return decoder(tb, Options{Format: "sparkplug"}, len(fields) == 0, fields...)
}

func TestSparkplugFields(t *testing.T) {
	d := sparkplug(t)
	outcome(d, dbirth, born("Pump/Amps", 12, 9, float(8.5)))
	expect(t, d, ddata, metricOf(number(2, 12), number(3, 1767225601500), number(5, 1), float(0.1))+number(3, 2)+number(1, 1767225602000),
		`{"name":"Pump/Amps","value":0.1,"time":"2026-01-01T00:00:01.5000000Z","group":"g","node":"n","device":"d",`+
			`"message_type":"DDATA","online":true,"seq":2,"alias":12,"quality":null,"is_historical":true}`)
	expect(t, sparkplug(t, "time", "device"), "site/"+ndata, metricOf(sized(1, "a"))+number(1, 1767225602000), `["2026-01-01T00:00:02.0000000Z",null]`)
}

func TestSparkplugTypesComeFromTheBirth(t *testing.T) {
	qualityOf := func(code uint64) string {
		return sized(9, sized(1, "engUnit"), sized(1, "Quality"), sized(2, number(1, 12), sized(8, "A")), sized(2, number(1, 3), number(3, code)))
	}
	array := func(digits string) string { return sized(16, unhex(digits)) }
	for _, c := range []struct {
		datatype      uint64
		content, want string
	}{
		{1, number(10, 0xfb), `-5`}, {1, number(10, 0xfffffffb), `-5`}, {2, number(10, 0xfffb), `-5`}, {3, number(10, 0xfffffffb), `-5`},
		{4, number(11, 1<<63+1), `-9223372036854775807`}, {5, number(10, 0xfb), `251`}, {6, number(10, 0xfffb), `65531`},
		{7, number(10, 0xfffffffb), `4294967291`}, {7, number(11, 0xfffffffb), `4294967291`}, {8, number(11, 1<<53+1), `9007199254740993`},
		{9, float(21.3), `21.3`}, {9, float(float32(math.NaN())), `null`}, {10, "\x69" + unhex("000000000000f83f"), `1.5`},
		{11, number(14, 1), `true`}, {12, sized(15, "on"), `"on"`}, {13, number(11, 1767225600001), `"2026-01-01T00:00:00.0010000Z"`},
		{17, array("0102"), `"AQI="`},
		{3, number(10, 0) + number(7, 1), `null`}, {3, "", `null`},
		{3, number(10, 7) + qualityOf(192), `7`}, {3, number(10, 7) + qualityOf(0), `null`}, {3, number(10, 7) + qualityOf(500), `null`},
		{23, array("feff 0300"), `[-2,3]`}, {28, array("ffffffff"), `[4294967295]`}, {30, array("0000c03f"), `[1.5]`},
		{31, array("000000000000f83f"), `[1.5]`}, {32, array("09000000 8180"), `[true,false,false,false,false,false,false,true,true]`},
		{33, array("6100 00 626300"), `["a","","bc"]`},
		{16, sized(17, sized(2, "a"), sized(2, "b"), number(3, 2), number(3, 12), sized(4, sized(1, number(1, 0xffff)), sized(1, sized(6, "x")))),
			`[{"a":-1,"b":"x"}]`},
	} {
		d := sparkplug(t, "value")
		outcome(d, nbirth, born("aliased", 0, c.datatype)+metricOf(sized(1, "named"), number(4, c.datatype)))
		expect(t, d, ndata, metricOf(number(2, 0), c.content)+metricOf(sized(1, "named"), c.content), fmt.Sprintf("[%s] [%[1]s]", c.want))
	}
}

func TestSparkplugTemplatesAreFlattened(t *testing.T) {
	d := sparkplug(t, "name", "value")
	member := metricOf(sized(1, "Trim"), number(4, 1), number(10, 0xff))
	definition := metricOf(sized(1, "Motor"), number(4, 19), sized(18, member, number(5, 1)))
	expect(t, d, nbirth, definition+born("M1", 3, 19, sized(18, member, sized(4, "Motor"))), `["M1/Trim",-1]`)
	expect(t, d, ndata, metricOf(number(2, 3), sized(18, metricOf(sized(1, "Trim"), number(10, 0xfe)))), `["M1/Trim",-2]`)

	deep := member
	for range DefaultMaxDepth {
		deep = metricOf(sized(1, "a"), sized(18, deep))
	}
	expect(t, d, ndata, deep, `error: nested more than 64 deep`)
}

func TestSparkplugAliases(t *testing.T) {
	d, data := sparkplug(t, "name"), metricOf(number(2, 1), float(1))
	expect(t, d, ddata, data+metricOf(sized(1, "named")), `["named"]`)
	outcome(d, dbirth, born("first", 1, 9))
	outcome(d, "spBv1.0/g/DBIRTH/n/other", born("other", 1, 9))
	expect(t, d, ddata, data, `["first"]`)
	expect(t, d, "spBv1.0/h/DDATA/n/d", data, ``)

	before := d.State()
	expect(t, d, dbirth, born("broken", 1, 9)+"\x12\x05", `error: not Sparkplug B`)
	expect(t, d, ndata, data+"\x12\x05", `error: not Sparkplug B`)
	expect(t, d, dbirth, "", ``)
	if !bytes.Equal(d.State(), before) || d.UnknownAliases() != 2 {
		t.Errorf("bad payloads changed the state; %d unknown aliases", d.UnknownAliases())
	}

	restored := sparkplug(t, "name")
	if err := restored.SetState(before); err != nil || restored.SetState(before[:len(before)-1]) == nil {
		t.Fatalf("whole state gave %v, or cut state gave no error", err)
	}
	expect(t, restored, ddata, data, `["first"]`)
	outcome(restored, dbirth, born("second", 1, 9))
	expect(t, restored, ddata, data, `["second"]`)
	outcome(restored, nbirth, bdSeq(0))
	expect(t, restored, ddata, data, ``)
}

func TestSparkplugDeaths(t *testing.T) {
	d, connected := sparkplug(t, "device", "online", "time"), number(1, 1000)
	const now = `"2026-01-01T00:00:00.0000000Z"`
	expect(t, d, ndeath, connected+bdSeq(9), `[null,false,`+now+`]`)
	expect(t, d, nbirth, bdSeq(0), `[null,true,`+now+`]`)
	expect(t, d, ndeath, bdSeq(255), ``)
	expect(t, d, ddeath, number(3, 5), `["d",false,`+now+`]`)
	expect(t, d, ndeath, bdSeq(0), `[null,false,`+now+`]`)
	expect(t, d, ndeath, bdSeq(1), `[null,false,`+now+`]`)
}

func TestSparkplugOtherMessages(t *testing.T) {
	d := sparkplug(t)
	expect(t, d, "spBv1.0/STATE/scada", `{"online":true}`, ``)
	expect(t, d, "spBv1.0/g/DCMD/n/d", born("Setpoint", 1, 9, float(99)), ``)
	expect(t, d, "sensors/t1", bdSeq(0), `error: the topic is not spBv1.0/`)
	expect(t, d, ndata, `{"a":1}`, `error: it looks like json`)
	expect(t, d, ndata, sized(4, "SPBV1.0_COMPRESSED")+sized(5, "x"), `error: turn compression off`)
}

func TestSparkplugBirthsAreBounded(t *testing.T) {
	d, birth, data := sparkplug(t, "alias"), born(strings.Repeat("n", 100_000), 1, 9), metricOf(number(2, 1))
	for i := range 100 {
		expect(t, d, fmt.Sprint(nbirth, i), birth, `[1]`)
	}
	if size := len(d.State()); size > maxBirthBytes {
		t.Errorf("%d bytes of state", size)
	}
	expect(t, d, ndata+"0", data, `[1]`)
	expect(t, d, ndata+"99", data, ``)
	outcome(d, ndeath+"0", "")
	outcome(d, nbirth+"99", birth)
	expect(t, d, ndata+"99", data, `[1]`)
}

func TestSparkplugRebirth(t *testing.T) {
	requests := func(d *Decoder, topic string, after value.Duration) []Request {
		if _, err := d.Decode(topic, []byte(metricOf(number(2, 1))), arrival.Add(after)); err != nil {
			t.Fatal(err)
		}
		return d.Requests()
	}
	if got := requests(sparkplug(t), ddata, 0); got != nil {
		t.Errorf("asked without leave: %v", got)
	}
	d := decoder(t, Options{Format: "sparkplug", Rebirth: true}, false)
	want := number(1, 1767225600000) + metricOf(sized(1, "Node Control/Rebirth"), number(4, 11), number(14, 1))
	if got := requests(d, ddata, 0); len(got) != 1 || got[0].Topic != "spBv1.0/g/NCMD/n" || string(got[0].Payload) != want {
		t.Errorf("got %q", got)
	}
	for _, c := range []struct {
		topic string
		after value.Duration
		want  int
	}{{ndata, 59 * value.Second, 0}, {ndata + "2", 59 * value.Second, 1}, {ndata, value.Minute, 1}, {ndata, -value.Day, 1}} {
		if got := requests(d, c.topic, c.after); len(got) != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
