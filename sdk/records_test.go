package sdk_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
)

type record interface{ Code(*abi.Codec) }

func encode(r record) []byte {
	c := abi.Writer(nil)
	r.Code(&c)
	return c.Bytes()
}

// decodeLike decodes data into a new value of like's type.
func decodeLike(like record, data []byte) (record, error) {
	r, c := reflect.New(reflect.TypeOf(like).Elem()).Interface().(record), abi.Reader(data)
	r.Code(&c)
	return r, c.Err()
}

var (
	endpoint = sdk.SelectInput{
		Endpoint: 1, Labels: map[string]string{"b": "2", "a": "1"},
		Peer:  sdk.Peer{Name: "p", Address: "q", Local: true, Labels: map[string]string{"k": "v"}},
		Lanes: []sdk.Lane{{Name: "n", Kind: "k", Encrypted: true, EagerHint: 2, Latency: 3, RoundTrip: 4, Bandwidth: 5, Throughput: 6, Failures: 7}},
	}
	endpointHex = `8c000000 0100000000000000
		01000000 3b000000 0200000000000000 0300000000000000 0400000000000000 0500000000000000 0600000000000000 0700000000000000 01 010000006e 010000006b
		1d000000 01 0100000070 0100000071 01000000 0a000000 010000006b 0100000076
		02000000 0a000000 0100000061 0100000031 0a000000 0100000062 0100000032`
	plan    = sdk.Plan{Ordered: "n", Reason: "r", Rules: []sdk.Rule{{Op: sdk.OpPut, UpTo: 9, Protocol: sdk.Rendezvous, Bulk: []sdk.Share{{Lane: "n", Weight: 8}}}}}
	planHex = `2d000000 010000006e 0100000072 01000000 1b000000 0900000000000000 03 02 01000000 09000000 08000000 010000006e`
)

// frozen holds released bytes, written out from docs/abi.md. Built
// policies depend on them: they must always decode to these values.
var frozen = []struct {
	value record
	hex   string
}{
	{&abi.Manifest{Hooks: 6, Name: "m"}, `09000000 06000000 010000006d`},
	{&endpoint, endpointHex},
	{&sdk.SelectInput{Lanes: []sdk.Lane{{HasNUMANode: true, NUMANode: 2}}},
		`63000000 0000000000000000 01000000 3e000000` + strings.Repeat("00", 57) + `01 02000000 0d000000` + strings.Repeat("00", 13) + `00000000`},
	{&plan, planHex},
	{&sdk.ReconfigureInput{SelectInput: endpoint, Plan: plan, PlanAge: 1, Interval: 2, Sizes: [32]uint64{31: 3}},
		`d1010000 0100000000000000 0200000000000000` + strings.Repeat("00", 31*8) + `0300000000000000` + endpointHex + planHex},
	{&sdk.ReconfigureAnswer{Changed: true, Plan: plan}, `32000000 01` + planHex},
	{&sdk.RetryInput{Target: sdk.TargetLane, Class: sdk.Temporary, Error: "e", Address: "a", Lane: "l", Attempt: 3, Elapsed: 1, Remaining: 2,
		History: []sdk.ErrorClass{sdk.Refused, sdk.OutcomeUnknown}, OtherLanes: 4},
		`2f000000 0100000000000000 0200000000000000 03000000 04000000 02 01 0100000065 0100000061 010000006c 02000000 0204`},
	{&sdk.RetryDecision{Action: sdk.GiveUp, After: time.Microsecond}, `09000000 e803000000000000 03`},
	{&sdk.Start{Params: sdk.Params{"k": "v"}, Previous: "p", State: []byte{255}}, `1c000000 01000000 0a000000 010000006b 0100000076 0100000070 01000000ff`},
	{&abi.StartAnswer{Refused: true, Reason: "r"}, `06000000 01 0100000072`},
	{&abi.SaveAnswer{State: "s"}, `05000000 0100000073`},
	{&abi.CountersAnswer{Counts: []abi.Count{{N: 2, Name: "c"}}}, `15000000 01000000 0d000000 0200000000000000 0100000063`},
}

func TestFrozenLayouts(t *testing.T) {
	for _, c := range frozen {
		data, err := hex.DecodeString(strings.Join(strings.Fields(c.hex), ""))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decodeLike(c.value, data); err != nil || !reflect.DeepEqual(got, c.value) {
			t.Errorf("decoded %+v (%v), want %+v", got, err, c.value)
		}
		if got := encode(c.value); !bytes.Equal(got, data) {
			t.Errorf("%T is\n%x, want\n%x", c.value, got, data)
		}
	}
}

func TestTruncationAtEveryByte(t *testing.T) {
	for _, c := range frozen {
		data := encode(c.value)
		for n := range data {
			if _, err := decodeLike(c.value, data[:n]); err == nil {
				t.Errorf("%T decoded from %d of %d bytes", c.value, n, len(data))
			}
		}
	}
}

func resized(data []byte) []byte {
	binary.LittleEndian.PutUint32(data, uint32(len(data)-4))
	return data
}

func TestRecordsGrow(t *testing.T) {
	// A newer writer's field ends a nested record, and another the outer one.
	newer := resized(append(encode(&plan), "later"...))
	data := encode(&sdk.ReconfigureInput{})
	data = data[:len(data)-len(encode(&sdk.Plan{}))-len(encode(&sdk.SelectInput{}))]
	data = append(append(data, resized(append(encode(&endpoint), "later"...))...), newer...)
	want := &sdk.ReconfigureInput{SelectInput: endpoint, Plan: plan}
	if got, err := decodeLike(want, resized(append(data, "later"...))); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("from a newer writer: %+v, %v", got, err)
	}

	older := &sdk.Plan{Ordered: "n"}
	if got, err := decodeLike(older, resized(encode(&plan)[:9])); err != nil || !reflect.DeepEqual(got, older) {
		t.Errorf("from an older writer: %+v, %v", got, err)
	}
	if _, err := decodeLike(older, resized(encode(&plan)[:11])); err == nil {
		t.Error("a record may not end inside a field")
	}
}

// Random values fill every field, so one that the codec forgets fails here.
func TestRoundTrip(t *testing.T) {
	roundTrip(t, rapid.Make[sdk.ReconfigureInput]())
	roundTrip(t, rapid.Make[sdk.ReconfigureAnswer]())
	roundTrip(t, rapid.Make[sdk.RetryInput]())
	roundTrip(t, rapid.Make[sdk.RetryDecision]())
	roundTrip(t, rapid.Make[abi.Manifest]())
	roundTrip(t, rapid.Make[abi.CountersAnswer]())
}

func roundTrip[T any](t *testing.T, values *rapid.Generator[T]) {
	// JSON tells an empty list from a nil one, and the ABI does not.
	emptyAsNull := strings.NewReplacer("[]", "null", "{}", "null")
	show := func(r record) string {
		text, err := json.Marshal(r)
		if err != nil {
			t.Fatal(err)
		}
		return emptyAsNull.Replace(string(text))
	}
	for seed := range 100 {
		value := values.Example(seed)
		want := any(&value).(record)
		if got, err := decodeLike(want, encode(want)); err != nil || show(got) != show(want) {
			t.Fatalf("seed %d: %v\n got %s\nwant %s", seed, err, show(got), show(want))
		}
	}
}

func FuzzRecords(f *testing.F) {
	for _, c := range frozen {
		f.Add(encode(c.value))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, c := range frozen {
			first, err := decodeLike(c.value, data)
			if err != nil {
				continue
			}
			if second, err := decodeLike(first, encode(first)); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%+v became %+v: %v", first, second, err)
			}
		}
	})
}
