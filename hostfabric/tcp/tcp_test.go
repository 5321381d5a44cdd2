package tcp

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/fabrictest"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	reactor, err := socket.NewReactor()
	if err != nil {
		t.Fatal(err)
	}
	defer reactor.Close()
	for name, encrypt := range map[string]bool{"plain": false, "encrypted": true} {
		t.Run(name, func(t *testing.T) {
			fabrictest.Run(t, New(reactor), "127.0.0.1:0", hostfabric.Options{Encrypt: encrypt})
		})
	}
}

// script is a socket whose reads give these strings in turn. "!" is a reset, which it tells once.
type script struct {
	socket.Socket
	reads []string
}

func (s *script) Read(first, _ []byte) (int, error) {
	if len(s.reads) == 0 {
		return 0, io.EOF
	}
	next := s.reads[0]
	if s.reads = s.reads[1:]; next == "!" {
		return 0, syscall.ECONNRESET
	}
	return copy(first, next), nil
}

func (*script) WakeOnReadable() {}

func TestArmingLooksAheadAndLosesNothing(t *testing.T) {
	const frame = "\x01\x00\x00\x00"
	lane := NewLane(&script{reads: []string{frame + "a", "", frame + "b", frame + "c", "!"}}, nil, hostfabric.Options{})
	var batch [2]hostfabric.Arrival
	for _, want := range []string{"a", "b", "c"} {
		if n, err := lane.Poll(batch[:]); n != 1 || string(batch[0].Data) != want {
			t.Fatalf("in place of %q came %d frames and %v", want, n, err)
		}
		if armed := lane.WakeOnArrival(); armed != (want == "a") {
			t.Errorf("armed after %q: %v", want, armed)
		}
	}
	if _, err := lane.Poll(batch[:]); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the reset became %v", err)
	}
}

// tape is a stream that keeps what is written, and checks how each body lies.
type tape struct {
	stream
	t    *testing.T
	data []byte
}

func (s *tape) write(first, second []byte) error {
	if skewed(len(first), second) {
		s.t.Errorf("a body follows %d bytes, which the kernel would copy slowly", len(first))
	}
	s.data = append(append(s.data, first...), second...)
	return nil
}

func TestFillersShiftABodyThatWouldBeCopiedSlowly(t *testing.T) {
	memory, filled := bytes.Repeat([]byte{'b'}, 2*page), 0
	for offset := range page {
		out, body := &tape{t: t}, memory[offset:][:page]
		s := sender{stream: out, filler: []byte("filler")}
		if _, err := s.Post([]hostfabric.Frame{{Head: []byte("head"), Body: body}}, false); err != nil {
			t.Fatal(err)
		}
		frames := string(readAll(out.data, len(out.data)))
		if strings.ReplaceAll(frames, "filler|", "") != "head"+string(body)+"|" {
			t.Fatalf("from offset %d came %.40q", offset, frames)
		}
		if strings.HasPrefix(frames, "filler|") {
			filled++
		}
	}
	if filled != slowSkew-1 {
		t.Errorf("%d of a page's offsets took a filler", filled)
	}
}

// trickle is a stream that gives its bytes a few at a time.
type trickle struct {
	stream
	data []byte
	step int
}

func (s *trickle) read(first, _ []byte) (int, error) {
	if len(s.data) == 0 {
		return 0, io.EOF
	}
	n := copy(first, s.data[:min(s.step, len(s.data))])
	s.data = s.data[n:]
	return n, nil
}

func readAll(data []byte, step int) (frames []byte) {
	r := receiver{stream: &trickle{data: data, step: step}}
	var batch [4]hostfabric.Arrival
	for {
		n, err := r.Poll(batch[:])
		for _, arrival := range batch[:n] {
			frames = append(frames, arrival.Data...)
			for left, piece := arrival.Rest, make([]byte, 100); left > 0 && err == nil; left -= n {
				n, err = r.ReadRest(piece[:min(left, len(piece))])
				frames = append(frames, piece[:n]...)
			}
			frames = append(frames, '|')
		}
		if err != nil {
			return frames
		}
	}
}

// How the bytes are split into reads must not change the frames.
func FuzzReceiver(f *testing.F) {
	f.Add([]byte("\x02\x00\x00\x00hi\x05\x00\x00\x02abcde\x01\x00\x00\x00!"), uint8(1))
	f.Add([]byte("\xff\xff\xff\x00too long"), uint8(3))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"), uint8(7))
	f.Fuzz(func(t *testing.T, data []byte, step uint8) {
		if whole, split := readAll(data, len(data)), readAll(data, int(step)+1); !bytes.Equal(whole, split) {
			t.Fatalf("read whole: %q\nread in pieces: %q", whole, split)
		}
	})
}
