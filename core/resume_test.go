package core

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/wasmlane/wasmlane/hostfabric/memory"
)

// byteOffset draws from the handshake, the first frames and deep into the traffic alike.
func byteOffset() *rapid.Generator[int] {
	return rapid.OneOf(rapid.IntRange(0, 3000), rapid.IntRange(2000, 20_000), rapid.IntRange(0, 800_000))
}

func TestCutAtAnyByteResumes(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		offsets := rapid.SliceOfN(byteOffset(), 1, 4).Draw(t, "offsets")
		direction := rapid.SampledFrom([]memory.Direction{memory.ToListener, memory.ToDialler}).Draw(t, "direction")
		encryption := rapid.SampledFrom([]Encryption{EncryptNever, EncryptAlways}).Draw(t, "encryption")
		rapid.SyncTest(t, func(t *rapid.T) {
			t.Cleanup(func() { time.Sleep(time.Minute) }) // Closed sockets linger.
			var wires []*memory.Wire
			network := &memory.Network{OnWire: func(w *memory.Wire) {
				if wires = append(wires, w); len(wires) <= len(offsets) {
					w.CutAfter(direction, offsets[len(wires)-1])
				}
			}}
			config := Config{network: network, Spinners: -1, Encryption: encryption}
			server, client := openNode(t, config), openNode(t, config)
			there, back := newLedger(server), newLedger(client)
			address, err := server.Listen("server:1")
			must(t, err)
			e := dial(t, client, address)
			out, in := startFlood(soon(t), e, 3, 24), startFlood(soon(t), server.Endpoints()[0], 3, 24)
			there.settle(t, out.stop(t))
			back.settle(t, in.stop(t))
			must(t, e.Close())
			must(t, client.Close())
			if !wires[0].WasCut() {
				t.Fatalf("the cut never struck")
			}
		})
	})
}

func TestRealTCPCutAgainAndAgain(t *testing.T) {
	t.Parallel()
	for _, encryption := range []Encryption{EncryptNever, EncryptAlways} {
		t.Run(string(encryption), func(t *testing.T) {
			config := Config{Lanes: []string{"tcp"}, Encryption: encryption}
			server, client := openNode(t, config), openNode(t, config)
			random := rand.New(rand.NewPCG(1, 2))
			r := startRelay(t, listen(t, server), func() int64 { return 1 + random.Int64N(4<<20) })
			there, back := newLedger(server), newLedger(client)
			e := dial(t, client, r.address)
			out, in := startFlood(soon(t), e, 4, 0), startFlood(soon(t), server.Endpoints()[0], 2, 0)
			eventually(t, "the cuts", func() bool { return r.cuts.Load() >= 15 || e.Err() != nil })
			there.settle(t, out.stop(t))
			back.settle(t, in.stop(t))
			e.Close() // while the relay is there to carry it
		})
	}
}

func TestSharedMemoryFailureFallsBackWithoutLoss(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{})
	there, back := newLedger(p.server), newLedger(p.client)
	out, in := startFlood(soon(t), p.out, 4, 0), startFlood(soon(t), p.in, 2, 0)
	for round := range uint64(10) {
		eventually(t, "shm to be back", func() bool { s := laneOf(p.out, "shm"); return s.Failures == round && s.State == LaneUp })
		e := []*Endpoint{p.out, p.in}[round%2]
		eventually(t, "shm to be used", func() bool { return e.session.Stats().Ordered == "shm" })
		out.advance(t)
		cut(e)
	}
	there.settle(t, out.stop(t))
	back.settle(t, in.stop(t))
}

func TestKilledPeerEndsEveryWaitingCall(t *testing.T) {
	t.Parallel()
	for lane, config := range laneConfigs {
		t.Run(lane, func(t *testing.T) {
			// Only the peer's death, and no timeout, can end the calls.
			config.SessionTimeout, config.LaneTimeout = time.Hour, time.Hour
			server, client := startProcess(t, "server"), openNode(t, config)
			e, ctx := dial(t, client, server.greeting), soon(t)
			must(t, e.Send(ctx, blockHandler, nil, nil))
			// The peer takes two large messages ahead. One that is only slow must not pass for one that waits.
			for range 2 {
				must(t, e.Send(ctx, blockHandler, nil, payload(0, 16<<20)))
			}
			repeat := func(size int) func() error {
				return func() (err error) {
					for err == nil {
						err = e.Send(ctx, blockHandler, nil, payload(0, size))
					}
					return err
				}
			}
			calls := []func() error{repeat(16 << 20), repeat(1000), func() error { return e.Flush(ctx) }}
			failures := make(chan error, len(calls))
			for i, call := range calls {
				go func() { failures <- call() }()
				eventually(t, "the call to wait", func() bool { return waitingFor(e, 100*time.Millisecond) == i+1 })
			}
			server.kill()
			for range calls {
				wantError(t, receive(t, failures), "peer-process ("+server.greeting+")", ErrPeerLost)
			}
			wantError(t, e.Send(context.Background(), 1, nil, nil), "peer-process", ErrPeerLost, ErrNotSent)
			eventually(t, "the endpoint to be forgotten", func() bool { return len(client.Endpoints()) == 0 && recorded(client, "peer lost") == 1 })
		})
	}
}

// waitingFor counts the calls that have slept on an endpoint for at least d.
func waitingFor(e *Endpoint, d time.Duration) (calls int) {
	for _, w := range e.session.Waiting() {
		if time.Since(w.Since) >= d {
			calls += w.Calls
		}
	}
	return calls
}
