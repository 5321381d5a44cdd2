package core

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric/memory"
)

// inVirtualTime runs a test whose nodes share an in-memory network.
func inVirtualTime(t *testing.T, test func(t *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // Closed sockets linger.
		test(t)
	})
}

// A switchboard is an in-memory network on which a fault stays with an address, and so strikes later connections too.
type switchboard struct {
	memory.Network

	mu     sync.Mutex
	faults map[string]func(*memory.Wire)
	struck int
}

func newSwitchboard() *switchboard {
	b := &switchboard{faults: map[string]func(*memory.Wire){}}
	b.OnWire = b.strike
	return b
}

func (b *switchboard) strike(w *memory.Wire) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if fault := b.faults[w.Address]; fault != nil {
		b.struck++
		fault(w)
	}
}

// set gives links a fault, or mends them if it is nil.
func (b *switchboard) set(fault func(*memory.Wire), links ...string) {
	b.mu.Lock()
	for _, link := range links {
		b.faults[link] = fault
	}
	b.mu.Unlock()
	for _, w := range b.Wires() {
		if slices.Contains(links, w.Address) {
			b.strike(w)
		}
	}
}

func (b *switchboard) strikes() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.struck
}

const linkA, linkB = "a:1", "b:1"

// join returns a pair with a lane on each link.
func (b *switchboard) join(t *testing.T, client, server Config, links ...string) pair {
	t.Helper()
	client.Name, client.network, client.Spinners = "client", b, -1
	server.Name, server.network, server.Spinners = "server", b, -1
	p := pair{server: openNode(t, server), client: openNode(t, client)}
	for _, link := range links {
		_, err := p.server.Listen(link)
		must(t, err)
	}
	p.out = dial(t, p.client, links[0])
	p.in = p.server.Endpoints()[0]
	awaitLanes(t, p.out, len(links))
	awaitLanes(t, p.in, len(links))
	return p
}

// awaitLanes waits until count lanes are up and the plan knows of them.
func awaitLanes(t tb, e *Endpoint, count int) {
	t.Helper()
	eventually(t, "the lanes", func() bool { return len(lanesIn(e.Snapshot(), LaneUp)) == count })
	e.replan()
}

func lanesIn(s EndpointSnapshot, state LaneState) (names []string) {
	for _, lane := range s.Lanes {
		if lane.State == state {
			names = append(names, lane.Name)
		}
	}
	slices.Sort(names)
	return names
}

func laneNamed(e *Endpoint, name string) LaneSnapshot {
	for _, lane := range e.Snapshot().Lanes {
		if lane.Name == name {
			return lane
		}
	}
	return LaneSnapshot{}
}

func TestTrafficLeavesASilentLinkAndComesBack(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		const timeout, silent = 2 * time.Second, "memory/" + linkA
		var book logBook
		board := newSwitchboard()
		p := board.join(t, Config{LaneTimeout: timeout, Logger: book.logger()}, Config{}, linkA, linkB)
		awaitOrdered(t, p.out, silent)
		there, back := newLedger(p.server), newLedger(p.client)

		board.set((*memory.Wire).Silence, linkA)
		began := time.Now()
		out, in := startFlood(soon(t), p.out, 3, 48), startFlood(soon(t), p.in, 3, 48)
		there.settle(t, out.stop(t))
		back.settle(t, in.stop(t))
		took, lane := time.Since(began), laneNamed(p.out, silent)
		if took < timeout || took > 2*timeout || lane.State != LaneDown || lane.Failures != 1 {
			t.Fatalf("after %v the silent lane is %+v", took, lane)
		}

		board.set(nil, linkA)
		awaitLanes(t, p.out, 2)
		awaitOrdered(t, p.out, silent)
		newLedger(p.server).settle(t, startFlood(soon(t), p.out, 3, 48).stop(t))
		if now := laneNamed(p.out, silent); now.BytesSent < lane.BytesSent+largeSize {
			t.Errorf("the mended lane is not used: %+v", now)
		}
		time.Sleep(time.Second)
		if book.count("no answer for 2s") != 1 || book.count("lane recovered") != 1 {
			t.Errorf("the log says:\n%s", &book)
		}
	})
}

func TestTrafficResumesAfterEveryLinkWasSilent(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		board := newSwitchboard()
		p := board.join(t, Config{}, Config{}, linkA, linkB)
		there, back := newLedger(p.server), newLedger(p.client)
		board.set((*memory.Wire).Silence, linkA, linkB)
		out, in := startFlood(soon(t), p.out, 3, 48), startFlood(soon(t), p.in, 3, 48)
		time.Sleep(20 * time.Second)
		if p.out.State() != EndpointResuming || p.in.State() != EndpointResuming || there.received.Load() != 0 {
			t.Fatalf("%s and %s, with %d messages through", p.out.State(), p.in.State(), there.received.Load())
		}
		board.set(nil, linkA, linkB)
		there.settle(t, out.stop(t))
		back.settle(t, in.stop(t))
		awaitLanes(t, p.out, 2)
	})
}

func TestSilencePastTheSessionTimeoutIsFinal(t *testing.T) {
	t.Parallel()
	const laneTimeout, shorter = time.Second, 8 * time.Second
	for name, timeouts := range map[string][2]time.Duration{"at the client": {shorter, time.Hour}, "at the server": {time.Hour, shorter}} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(t *testing.T) {
				board := newSwitchboard()
				p := board.join(t, Config{LaneTimeout: laneTimeout, SessionTimeout: timeouts[0]},
					Config{LaneTimeout: laneTimeout, SessionTimeout: timeouts[1]}, linkA, linkB)
				board.set((*memory.Wire).Silence, linkA, linkB)
				began := time.Now()
				wantError(t, p.out.Send(soon(t), 1, nil, payload(0, largeSize)), "no lane has worked for 8s", ErrPeerLost, ErrOutcomeUnknown)
				sender := time.Since(began)
				receive(t, p.in.Done())
				if idle := time.Since(began); sender < shorter || idle > shorter+3*laneTimeout {
					t.Errorf("the sender gave up after %v and the idle side after %v", sender, idle)
				}
				wantError(t, p.in.Err(), "no answer for 1s", ErrPeerLost)

				board.set(nil, linkA, linkB)
				time.Sleep(time.Minute)
				wantError(t, p.out.Send(soon(t), 1, nil, nil), "server", ErrPeerLost, ErrNotSent)
				if left := len(p.client.Endpoints()) + len(p.server.Endpoints()); left != 0 {
					t.Errorf("%d endpoints are left", left)
				}
				newLedger(p.server).settle(t, startFlood(soon(t), dial(t, p.client, linkA), 1, 5).stop(t))
			})
		})
	}
}

func TestLongHandlerIsNotDeathAndTheWaitIsExplained(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		var book logBook
		config := Config{LaneTimeout: time.Second, SessionTimeout: 2 * time.Second}
		talkative := config
		talkative.Logger = book.logger()
		p := newSwitchboard().join(t, talkative, config, linkA)
		p.server.Handle(blockHandler, func(Message) { time.Sleep(45 * time.Second) })
		l := newLedger(p.server)
		must(t, p.out.Send(soon(t), blockHandler, nil, nil))
		f := startFlood(soon(t), p.out, 1, 100)

		time.Sleep(9 * time.Second)
		waiting := p.out.Snapshot().Waiting
		if len(waiting) != 1 || waiting[0].Calls != 1 || time.Since(waiting[0].Since) < 8*time.Second || book.String() != "" {
			t.Fatalf("waiting: %+v; the log says:\n%s", waiting, &book)
		}
		time.Sleep(3 * time.Second)
		if book.count(waiting[0].For) != 1 || book.count("server") != 1 || recorded(p.client, waiting[0].For) != 1 {
			t.Fatalf("a call waits for %q; the log says:\n%s", waiting[0].For, &book)
		}

		l.settle(t, f.stop(t))
		if s := p.out.Snapshot(); s.Lanes[0].Failures != 0 || len(s.Waiting) != 0 {
			t.Errorf("afterwards: %+v", s)
		}
	})
}
