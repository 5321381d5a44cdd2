package handshake

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/fault"
)

var (
	terms   = Terms{Version: 1, Name: "a", Incarnation: "b", Labels: map[string]string{"c": "d"}, Lanes: []string{"tcp"}, Expiry: time.Second}
	hello   = Hello{Terms: terms, Session: "e", To: "f", Lane: 1 << 63, Kind: "tcp"}
	welcome = Welcome{Terms: terms, Refusal: Busy, Encrypt: true, Offers: []hostfabric.Offer{{Kind: "shm", Addresses: []string{"g"}}}}
)

func encode[M Hello | Welcome](t testing.TB, message *M) []byte {
	var data bytes.Buffer
	if err := Write(&data, message); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func roundTrip[M Hello | Welcome](t *testing.T, want *M) {
	data, got := encode(t, want), new(M)
	r := bytes.NewReader(append(data, "next"...))
	if err := Read(r, got); err != nil || !reflect.DeepEqual(got, want) || r.Len() != len("next") {
		t.Fatalf("got %+v and %v, with %d bytes left", got, err, r.Len())
	}
	for n := range data {
		if err := Read(bytes.NewReader(data[:n]), new(M)); !isEOF(err) {
			t.Fatalf("the first %d bytes: %v", n, err)
		}
	}
}

func isEOF(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

func TestMessagesSurviveARoundTripButNoTruncation(t *testing.T) {
	roundTrip(t, &hello)
	roundTrip(t, &welcome)
}

func TestOversizedMessageIsRefusedUnread(t *testing.T) {
	if err := Read(bytes.NewReader(binary.LittleEndian.AppendUint32(nil, MaxMessage+1)), new(Hello)); !errors.Is(err, fault.ErrProtocol) {
		t.Fatalf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encode(f, &hello))
	f.Add(encode(f, &welcome))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Add([]byte("\x02\x00\x00\x00[]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		readAny[Hello](t, data)
		readAny[Welcome](t, data)
	})
}

// readAny checks that data is refused for a known reason, or else means the same when it is written again.
func readAny[M Hello | Welcome](t *testing.T, data []byte) {
	var first, second M
	if err := Read(bytes.NewReader(data), &first); err != nil {
		if !isEOF(err) && !errors.Is(err, fault.ErrProtocol) {
			t.Fatalf("got %v", err)
		}
		return
	}
	if again := encode(t, &first); len(again) <= MaxMessage {
		if err := Read(bytes.NewReader(again), &second); err != nil || !bytes.Equal(encode(t, &second), again) {
			t.Fatalf("%+v became %+v: %v", first, second, err)
		}
	}
}
