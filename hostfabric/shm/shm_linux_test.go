package shm

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/fabrictest"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
	"github.com/wasmlane/wasmlane/internal/budget"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/sharedmem"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newDriver(t *testing.T, memory *budget.Budget) hostfabric.Driver {
	reactor, err := socket.NewReactor()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		reactor.Close()
		if memory.Used() != 0 {
			t.Errorf("%d bytes of rings were never freed", memory.Used())
		}
	})
	return New(reactor, memory)
}

func TestConformance(t *testing.T) {
	fabrictest.Run(t, newDriver(t, budget.New(1<<30)), "", hostfabric.Options{})
}

func TestWithoutMemoryTheLaneStillReportsDeath(t *testing.T) {
	a, b := fabrictest.Connect(t, newDriver(t, budget.New(1)), "", hostfabric.Options{})
	for _, end := range []*fabrictest.End{a, b} {
		if reason := end.Info().Unusable; !strings.Contains(reason, "budget exhausted") {
			t.Fatalf("reason = %q", reason)
		}
	}
	// What the kernel does for a process that dies.
	if err := unix.Shutdown(a.Lane.(lifeline).bell.fd, unix.SHUT_RDWR); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Receive(); !errors.Is(err, hostfabric.ErrPeerExited) {
		t.Fatalf("after a hang-up: %v", err)
	}
}

func TestARingOfAnotherSizeIsDeclined(t *testing.T) {
	for _, size := range []int{controlSize + usualRing, 2 * mappingSize} {
		theirs, err := sharedmem.New(size, 0)
		if err != nil {
			t.Fatal(err)
		}
		var rings ringPair
		if reason := rings.adopt(theirs.File); !strings.Contains(reason, "different sizes") || rings.in != nil {
			t.Errorf("for %d bytes the reason is %q", size, reason)
		}
		theirs.Release()
	}
}

func TestResolveNamesOnlyOurSockets(t *testing.T) {
	for _, c := range []struct{ offered, directory, want string }{
		{"@wasmlane-A", "", "@wasmlane-A"},
		{"/theirs/wasmlane-A", "/ours", "/ours/wasmlane-A"},
		{"/theirs/wasmlane-A", "", ""},
		{"/ours/database.sock", "/ours", ""},
		{"@other", "", ""},
	} {
		if got, ok := Resolve(c.offered, c.directory); ok != (c.want != "") || ok && got != c.want {
			t.Errorf("Resolve(%q, %q) = %q, %v", c.offered, c.directory, got, ok)
		}
	}
}

type ampleMemory struct{}

func (ampleMemory) grow(uint64) error   { return nil }
func (ampleMemory) enlarge(uint64) bool { return true }

// A peer may write anything anywhere. Neither side may then leave the mapping or loop for ever.
func FuzzScribbledRing(f *testing.F) {
	f.Add(uint32(0), bytes.Repeat([]byte{0xff}, 16), uint16(100))
	f.Add(uint32(8), []byte{32, 0, 0, 0, 64, 0, 0, 0}, uint16(9000))
	f.Add(uint32(controlSize), []byte{0, 0, 4, 0, 0, 0, 0, 0x80}, uint16(1))
	f.Add(uint32(controlSize+32), []byte{0xf8, 0xff, 3}, uint16(8))
	mapping := make([]byte, mappingSize)
	f.Fuzz(func(t *testing.T, offset uint32, scribble []byte, size uint16) {
		clear(mapping)
		out := producer{ring: ringIn(mapping), active: smallRing, now: stoppedClock, pages: ampleMemory{}}
		in := consumer{ring: out.ring}
		frame := make([]byte, int(size)+1)
		check := func(err error) bool {
			if err != nil && !errors.Is(err, hostfabric.ErrFull) && !errors.Is(err, fault.ErrProtocol) {
				t.Fatal(err)
			}
			return !errors.Is(err, fault.ErrProtocol)
		}
		var batch [4]hostfabric.Arrival
		for round := 0; round < 64 && check(out.put(frame, nil)); round++ {
			copy(mapping[offset%mappingSize:], scribble)
			out.unread(func([]byte) {})
			n, err := in.take(batch[:])
			if !check(err) {
				return
			}
			if n > 0 && round%2 == 0 {
				in.hold(batch[:n])
				in.release()
			}
		}
	})
}
