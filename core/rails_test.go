package core

import (
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/memory"
	"github.com/wasmlane/wasmlane/sdk"
)

// weigh stripes bulk over an endpoint's lanes with the given weights.
func weigh(e *Endpoint, weights ...uint32) {
	steer(e, func(lanes []sdk.Lane) sdk.Plan {
		plan := sdk.NewPlan("weighted", lanes[0], lanes...)
		for i, weight := range weights {
			plan.Rules[1].Bulk[i].Weight = weight
		}
		return plan
	})
}

// shareOf returns the part of the bytes that send puts on a lane.
func shareOf(e *Endpoint, name string, send func()) float64 {
	var part, all float64
	add := func(sign float64) {
		for _, lane := range e.Snapshot().Lanes {
			if all += sign * float64(lane.BytesSent); lane.Name == name {
				part += sign * float64(lane.BytesSent)
			}
		}
	}
	add(-1)
	send()
	add(1)
	return part / all
}

// stripedSender returns what sends one checked payload, and says how long that took.
func stripedSender(t *testing.T, p pair, size int) func() time.Duration {
	checked := make(chan error, 1)
	p.server.Handle(1, func(m Message) { checked <- same(nil, m.Payload, payload(0, size)) })
	return func() time.Duration {
		began := time.Now()
		must(t, p.out.Send(soon(t), 1, nil, payload(0, size)))
		must(t, receive(t, checked))
		synctest.Wait() // The rails' acknowledgements arrive.
		return time.Since(began)
	}
}

func delayBy(d time.Duration) func(*memory.Wire) { return func(w *memory.Wire) { w.Delay(d) } }

func TestWeightsAreFollowedWhileLanesKeepUp(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		p := newSwitchboard().join(t, Config{}, Config{}, linkA, linkB)
		send := stripedSender(t, p, 128<<10) // An emulated socket has room for all of it.
		for _, weights := range [][2]uint32{{3, 1}, {1, 1}, {1, 9}} {
			weigh(p.out, weights[:]...)
			for range 8 {
				send() // The rails' windows open.
			}
			share := shareOf(p.out, "memory/"+linkA, func() {
				for range 20 {
					send()
				}
			})
			if want := float64(weights[0]) / float64(weights[0]+weights[1]); share < want-0.05 || share > want+0.05 {
				t.Errorf("with weights %v the first lane carried %.2f", weights, share)
			}
		}
	})
}

func TestLaggingRailDoesNotHoldUpATransfer(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*memory.Wire){"slow": delayBy(time.Second), "silent": (*memory.Wire).Silence, "cut": func(w *memory.Wire) {
		w.CutAfter(memory.ToListener, 100_000)
	}} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(t *testing.T) {
				board := newSwitchboard()
				p := board.join(t, Config{}, Config{}, linkA, linkB)
				board.set(delayBy(100*time.Microsecond), linkA, linkB)
				send := stripedSender(t, p, 4*largeSize)
				steer(p.out, func(lanes []sdk.Lane) sdk.Plan { return sdk.NewPlan("one rail", lanes[0]) })
				alone := send()
				weigh(p.out, 1, 1)
				both := send()
				board.set(fault, linkB)
				before := laneNamed(p.out, "memory/"+linkB).BytesSent
				for range 3 {
					if took := send(); both >= alone || took > alone+2*lateRail {
						t.Errorf("one rail took %v, two %v, and with the fault %v", alone, both, took)
					}
				}
				if laneNamed(p.out, "memory/"+linkB).BytesSent == before {
					t.Error("the faulty rail was given nothing")
				}
			})
		})
	}
}

// lateRail is about how long a rail may lag before its chunks go another way.
const lateRail = 25 * time.Millisecond

// A fumbler is a network on which the first lane to linkB fails to open after its handshake.
type fumbler struct {
	*memory.Network
	fumbled atomic.Bool
}

func (f *fumbler) Open(link *hostfabric.Link, options hostfabric.Options) (hostfabric.Lane, error) {
	if f.Name(link.Conn) == "memory/"+linkB && !f.fumbled.Swap(true) {
		return nil, syscall.EMFILE
	}
	return f.Network.Open(link, options)
}

func TestRailThatLedToThePeerButFailedToOpenIsRetriedSoon(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		network := &fumbler{Network: &memory.Network{}}
		server := openNode(t, Config{network: network.Network, Spinners: -1})
		for _, link := range []string{linkA, linkB} {
			_, err := server.Listen(link)
			must(t, err)
		}
		began := time.Now()
		awaitLanes(t, dial(t, openNode(t, Config{network: network, Spinners: -1}), linkA), 2)
		if took := time.Since(began); took > time.Second || !network.fumbled.Load() {
			t.Errorf("the rail joined after %v; it had failed: %v", took, network.fumbled.Load())
		}
	})
}
