package shm

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/fabrictest"
	"github.com/wasmlane/wasmlane/internal/budget"
)

// By stoppedClock all traffic is brisk, and by racingClock's none is.
func stoppedClock() time.Duration { return 0 }

func racingClock() func() time.Duration {
	var now time.Duration
	return func() time.Duration { now += time.Second; return now }
}

// carry sends several laps of frames, up to burst at a time, and checks all that comes out.
func carry(t *testing.T, a, b *fabrictest.End, burst int, sizes []int) {
	t.Helper()
	source := make([]byte, hostfabric.MaxFrame+256)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	frame := func(i int) []byte { return source[i%256:][:sizes[i%len(sizes)]] }
	for sent, received, total := 0, 0, 0; total < 4*ringSize; {
		for ; sent < received+burst; sent++ {
			if _, err := a.Post([]hostfabric.Frame{{Body: frame(sent)}}, false); errors.Is(err, hostfabric.ErrFull) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
		}
		for ; received < sent; received++ {
			if got, err := b.Receive(); err != nil || !bytes.Equal(got, frame(received)) {
				t.Fatalf("frame %d: got %d bytes, %v", received, len(got), err)
			}
			total += len(frame(received))
		}
	}
}

// keepAndCarry has the traffic go round a frame that the consumer holds.
func keepAndCarry(t *testing.T, a, b *fabrictest.End, burst int, sizes []int) {
	t.Helper()
	want := bytes.Repeat([]byte("kept"), 1000)
	if err := a.Send(hostfabric.Frame{Body: want}); err != nil {
		t.Fatal(err)
	}
	arrival, err := b.Next()
	if err != nil {
		t.Fatal(err)
	}
	defer b.Keep([]hostfabric.Arrival{arrival})()
	if carry(t, a, b, burst, sizes); !bytes.Equal(arrival.Data, want) {
		t.Error("the kept frame changed")
	}
}

func TestRingGrowsAsItsTrafficNeeds(t *testing.T) {
	const flood, ample = ringSize, 16 * usualRing
	mixed := []int{40_000, minStreamed, 17, 5000}
	for name, c := range map[string]struct {
		sizes          []int
		burst, surplus int
		now            func() time.Duration
		want           uint64
	}{
		"a conversation of small frames": {[]int{200}, 1, ample, stoppedClock, smallRing},
		"a slow conversation":            {[]int{3000}, 1, ample, racingClock(), smallRing},
		"a brisk conversation":           {[]int{3000}, 1, ample, stoppedClock, 2 * usualRing},
		"a slow stream":                  {mixed, flood, ample, racingClock(), usualRing},
		"a brisk stream":                 {mixed, flood, ample, stoppedClock, ringSize},
		"little surplus":                 {mixed, flood, usualRing, stoppedClock, 2 * usualRing},
		"some surplus":                   {mixed, flood, 2 * usualRing, stoppedClock, 3 * usualRing},
		"no surplus":                     {mixed, flood, 0, stoppedClock, usualRing},
	} {
		t.Run(name, func(t *testing.T) {
			memory := budget.New(surplusShare*c.surplus + 8*usualRing)
			a, b := fabrictest.Connect(t, newDriver(t, memory), "", hostfabric.Options{})
			out, before := &a.Lane.(*lane).out, memory.Used()
			out.now = c.now
			carry(t, a, b, c.burst, c.sizes)
			if charged := memory.Used() - before; out.active != c.want || charged != int(max(c.want, usualRing)-usualRing) {
				t.Errorf("the ring uses %d bytes, and %d more were charged", out.active, charged)
			}
			keepAndCarry(t, a, b, c.burst, c.sizes)
		})
	}
}

func TestAFullGrownRingIsOnlyHalfFilled(t *testing.T) {
	const size = 10_000
	a, b := fabrictest.Connect(t, newDriver(t, budget.New(8<<30)), "", hostfabric.Options{})
	a.Lane.(*lane).out.now = stoppedClock
	carry(t, a, b, ringSize, []int{size})
	n, err := a.Post(slices.Repeat([]hostfabric.Frame{{Body: make([]byte, size)}}, ringSize/size), false)
	if !errors.Is(err, hostfabric.ErrFull) || n*size > maxBacklog || n*size < maxBacklog*9/10 {
		t.Errorf("it took %d bytes: %v", n*size, err)
	}
}
