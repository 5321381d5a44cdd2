package core

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var tagOperations = []operation{
	{name: "tag blocking", huge: true, prepare: func(w *worker) step {
		return tagStep(w, func(tag uint64, data, room []byte) (Status, error) {
			sent := inBackground(func() error { return w.out.SendTag(w.ctx, tag, data) })
			status, err := w.in.RecvTag(w.ctx, tag, ExactTag, room)
			return status, errors.Join(err, <-sent)
		})
	}},
	{name: "tag expected, gathered and scattered", prepare: func(w *worker) step {
		return tagStep(w, func(tag uint64, data, room []byte) (Status, error) {
			recv := w.in.StartRecvTag(tag, ExactTag, split(room, 4)...)
			err := WaitAll(w.ctx, w.out.StartSendTag(w.ctx, tag, split(data, 3)...), recv)
			status, _ := recv.Wait(w.ctx)
			return status, err
		})
	}},
	{name: "tag probed, from any peer", prepare: func(w *worker) step {
		return tagStep(w, func(tag uint64, data, room []byte) (Status, error) {
			const workerBits = ExactTag >> 32 << 32
			send := w.out.StartSendTag(w.ctx, tag, data)
			probed, err := w.server.ProbeTag(w.ctx, w.id<<32, workerBits)
			if err != nil || probed.Size != len(data) {
				return probed, err
			}
			status, err := w.server.RecvTag(w.ctx, w.id<<32, workerBits, room)
			return status, errors.Join(err, WaitAll(w.ctx, send))
		})
	}},
	{name: "tag windowed", prepare: func(w *worker) step {
		window := w.out.Window(2)
		return func(size int) error {
			// All have one tag, so only their order tells them apart.
			data, room := w.fresh(3*size), w.blank(3*size)
			return same(w.inFlight(func() (err error) {
				var receives []*Request
				for i := range 3 {
					receives = append(receives, w.server.StartRecvTag(w.id, ExactTag, room[i*size:][:size]))
					err = errors.Join(err, window.SendTag(w.ctx, w.id, data[i*size:][:size]))
				}
				return errors.Join(err, window.Wait(w.ctx), WaitAll(w.ctx, receives...))
			}), room, data)
		}
	}},
}

func tagStep(w *worker, exchange func(tag uint64, data, room []byte) (Status, error)) step {
	return func(size int) error {
		data, room := w.fresh(size), w.blank(size)
		return same(w.inFlight(func() error {
			status, err := exchange(w.seed, data, room)
			if want := (Status{w.in, w.seed, size}); err == nil && status != want {
				return fmt.Errorf("got %+v, want %+v", status, want)
			}
			return err
		}), room, data)
	}
}

func inBackground(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestTagThatDoesNotFitIsConsumed(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		for _, size := range []int{10, 1000, largeSize} {
			for _, expected := range []bool{true, false} {
				room := make([]byte, size-1)
				var recv *Request
				if expected {
					recv = p.in.StartRecvTag(1, ExactTag, room)
				}
				send := p.out.StartSendTag(soon(t), 1, payload(1, size))
				if must(t, p.out.session.Flush(soon(t))); !expected {
					recv = p.in.StartRecvTag(1, ExactTag, room)
				}
				status, err := recv.Wait(soon(t))
				wantError(t, err, fmt.Sprint(size), ErrShortBuffer)
				must(t, same(nil, room, make([]byte, size-1)))
				if _, left := p.in.PeekTag(0, AnyTag); left || status != (Status{p.in, 1, size}) {
					t.Fatalf("status %+v, left %v", status, left)
				}
				if _, err = send.Wait(soon(t)); size == largeSize {
					wantError(t, err, "send tag", ErrRefused, ErrShortBuffer)
				} else {
					must(t, err)
				}
			}
		}
		wantUnharmed(t, p)
	})
}

func TestTagsThatArrivedOutliveTheirSender(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		waiting := p.in.StartRecvTag(99, ExactTag)
		for tag := range uint64(10) {
			must(t, p.out.SendTag(soon(t), tag, payload(tag, 3000)))
		}
		must(t, p.client.Close())
		_, err := waiting.Wait(soon(t))
		wantError(t, err, "receive tag", ErrPeerClosed)
		room := make([]byte, 3000)
		for tag := range uint64(10) {
			recv := []func(context.Context, uint64, uint64, ...[]byte) (Status, error){p.in.RecvTag, p.server.RecvTag}[tag%2]
			_, err := recv(soon(t), 0, AnyTag, room)
			must(t, same(err, room, payload(tag, 3000)))
		}
		_, err = p.in.RecvTag(soon(t), 0, AnyTag, room)
		wantError(t, err, "client", ErrPeerClosed)
		_, err = p.in.ProbeTag(soon(t), 0, AnyTag)
		wantError(t, err, "probe tag", ErrPeerClosed)
	})
}

func TestTagsOfDepartedSendersAreBounded(t *testing.T) {
	t.Parallel()
	// Each Backlog leaves room for two of the messages, and the 32 KiB that their endpoint counts for.
	const room = (25 + 32) << 10
	for backlog, depart := range map[int]func(pair){
		room * 4 / 5: func(p pair) { must(t, p.out.Close()) },
		room * 4:     func(p pair) { p.in.session.End(ErrPeerLost) },
	} {
		p := connect(t, Config{}, Config{Limits: Limits{Backlog: backlog}})
		for tag := range uint64(10) {
			must(t, p.out.SendTag(soon(t), tag, payload(tag, 10<<10)))
		}
		must(t, p.out.Flush(soon(t)))
		depart(p)
		eventually(t, "the drops to be reported", func() bool { return recorded(p.server, "was dropped") == 8 })
		if oldest, _ := p.server.PeekTag(0, AnyTag); oldest.Tag != 8 {
			t.Fatalf("the oldest that is left is %+v", oldest)
		}
	}
}

func TestTagsOfSendersThatClosedHoldBackLaterOnesAndAreNotDropped(t *testing.T) {
	t.Parallel()
	const backlog, size = 16 << 20, 32 << 10
	server, client := openNode(t, Config{Limits: Limits{Backlog: backlog}}), openNode(t, Config{})
	address, sent := listen(t, server), 0
	for range 6 {
		e := dial(t, client, address)
		// A send that is still under way when it returns has run out of credit.
		for range backlog / 4 / size {
			if op, err := e.tags.Send(soon(t), 1, [][]byte{make([]byte, size)}); op != nil || err != nil {
				must(t, err)
				op.Owner.Cancel(context.Canceled)
				break
			}
			sent++
		}
		must(t, e.Close())
		eventually(t, "the end of the endpoint", func() bool { return len(server.Snapshot().Endpoints) == 0 })
	}
	if sent*size < backlog/2 || sent*size >= 6*backlog/4 {
		t.Fatalf("the senders got rid of %d bytes", sent*size)
	}
	for range sent {
		_, err := server.RecvTag(soon(t), 1, ExactTag, make([]byte, size))
		must(t, err)
	}
	eventually(t, "the budget to be free", func() bool { return server.budgets.backlog.Used() == 0 })
}

func TestClosingAnEndpointDropsNoTagsOfAnother(t *testing.T) {
	t.Parallel()
	const size = 10 << 10
	// The dead may leave a quarter of the Backlog, which has room for either peer's messages but not for both's.
	server, client := openNode(t, Config{Limits: Limits{Backlog: 4 * (32<<10 + 3*size)}}), openNode(t, Config{})
	address := listen(t, server)
	sender := func(tag uint64) *Endpoint {
		must(t, dial(t, client, address).SendTag(soon(t), tag, payload(tag, size)))
		status, err := server.ProbeTag(soon(t), tag, ExactTag)
		must(t, err)
		return status.Endpoint
	}
	sender(1).session.End(ErrPeerLost)
	must(t, sender(2).Close())
	if _, kept := server.PeekTag(1, ExactTag); !kept || recorded(server, "was dropped") != 0 {
		t.Fatal("the lost peer's message was dropped")
	}
}

func TestCloseReportsTagsThatNobodyReceived(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{})
	must(t, errors.Join(p.out.SendTag(soon(t), 7), p.out.SendTag(soon(t), 8), p.out.Flush(soon(t)), p.in.Close()))
	if recorded(p.server, "nobody had received: 2, the first with tag 7") != 1 {
		t.Fatalf("the receiver recorded %+v", p.server.Snapshot().Errors)
	}
}

func TestCloseDropsOffersThatNobodyReceived(t *testing.T) {
	t.Parallel()
	server, client := openNode(t, Config{}), openNode(t, Config{Lanes: []string{"tcp"}})
	address := listen(t, server)
	for range 20 {
		e := dial(t, client, address)
		var sends []*Request
		for range 500 {
			sends = append(sends, e.StartSendTag(soon(t), 1, payload(0, largeSize)))
		}
		must(t, e.session.Flush(soon(t)))
		status, _ := server.PeekTag(1, ExactTag)
		must(t, status.Endpoint.Close())
		wantError(t, WaitAll(soon(t), sends...), "send tag", ErrPeerClosed)
		if _, left := server.PeekTag(0, AnyTag); left {
			t.Fatal("an offer outlived its endpoint")
		}
		eventually(t, "all credit to be returned", func() bool { return heldBy(status.Endpoint) == 0 })
	}
}

func TestNodeCloseEndsReceivesFromAnyPeer(t *testing.T) {
	t.Parallel()
	n := openNode(t, Config{})
	recv := n.StartRecvTag(0, AnyTag)
	probed := inBackground(func() error { _, err := n.ProbeTag(t.Context(), 0, AnyTag); return err })
	must(t, n.Close())
	wantError(t, WaitAll(soon(t), recv), "receive tag", net.ErrClosed)
	wantError(t, receive(t, probed), "probe tag", net.ErrClosed)
	_, err := n.RecvTag(soon(t), 0, AnyTag)
	wantError(t, err, "receive tag", net.ErrClosed)
}

func TestLaterTagPassesAFullBacklog(t *testing.T) {
	t.Parallel()
	for lane, config := range laneConfigs {
		t.Run(lane, func(t *testing.T) {
			p := connect(t, config, Config{Limits: Limits{Backlog: 1}})
			const count, size = 200, 8 << 10
			var sends []*Request
			for tag := range uint64(count) {
				sends = append(sends, p.out.StartSendTag(soon(t), tag, payload(tag, size)))
			}
			if sends[count-1].Done() {
				t.Fatal("the backlog never filled")
			}
			room := make([]byte, size)
			for tag := uint64(count); tag > 0; tag-- {
				_, err := p.in.RecvTag(soon(t), tag-1, ExactTag, room)
				must(t, same(err, room, payload(tag-1, size)))
			}
			must(t, WaitAll(soon(t), sends...))
		})
	}
}

func TestFloodOfUnmatchedTagsStaysInBudget(t *testing.T) {
	t.Parallel()
	const senders, each, size, backlog = 8, 2000, 2000, 2 << 20
	for lane, config := range laneConfigs {
		t.Run(lane, func(t *testing.T) {
			server := openNode(t, Config{Limits: Limits{Backlog: backlog}, LaneTimeout: time.Second})
			config.LaneTimeout = time.Second
			client, address, ctx := openNode(t, config), listen(t, server), soon(t)
			var sent atomic.Int64
			var sending sync.WaitGroup
			defer sending.Wait()
			for sender := range uint64(senders) {
				e := dial(t, client, address)
				sending.Go(func() {
					for i := range uint64(each) {
						if err := e.SendTag(ctx, sender, payload(sender+i, size)); err != nil {
							t.Error(err)
							return
						}
						sent.Add(1)
					}
				})
			}
			held, kind := 0, config.Lanes[0]
			full := func() bool {
				held = 0
				for _, e := range server.Endpoints() {
					held += heldBy(e)
				}
				return held >= backlog
			}
			eventually(t, "the backlog to fill", full)
			for _, e := range client.Endpoints() {
				eventually(t, "the sender to be held up", func() bool { return waitingFor(e, 50*time.Millisecond) == 1 })
			}
			// Only an answered heartbeat changes a lane's round trip.
			first := client.Endpoints()[0]
			roundTrip := laneOf(first, kind).RoundTrip
			eventually(t, "a heartbeat", func() bool { return laneOf(first, kind).RoundTrip != roundTrip })
			if limit := backlog + senders*257<<10; !full() || held > limit || sent.Load()*size > int64(limit) {
				t.Fatalf("%d bytes are held after %d sends", held, sent.Load())
			}
			newLedger(server).settle(t, startFlood(ctx, first, 1, 20).stop(t))

			next, room := map[uint64]uint64{}, make([]byte, size)
			for range senders * each {
				status, err := server.RecvTag(ctx, 0, AnyTag, room)
				must(t, same(err, room, payload(status.Tag+next[status.Tag], size)))
				next[status.Tag]++
			}
			if failures := laneOf(first, kind).Failures; failures != 0 {
				t.Errorf("the lane failed %d times", failures)
			}
		})
	}
}
