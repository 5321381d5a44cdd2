package core

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/protocols/wire"
)

func TestMessagesArriveOnceAndInOrder(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		there, back := newLedger(p.server), newLedger(p.client)
		out, in := startFlood(soon(t), p.out, 6, 300), startFlood(soon(t), p.in, 3, 300)
		there.settle(t, out.stop(t))
		back.settle(t, in.stop(t))
	})
}

func TestRepliesOfEverySize(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		echoed := make(chan []byte)
		p.server.Handle(echoHandler, echo)
		p.client.Handle(echoedHandler, func(m Message) { echoed <- append(bytes.Clone(m.Header), m.Payload...) })
		for _, size := range append(mixedSizes, 5<<20) {
			header := payload(1, min(size, MaxHeader))
			must(t, p.out.Send(soon(t), echoHandler, header, payload(2, size)))
			if !bytes.Equal(receive(t, echoed), append(bytes.Clone(header), payload(2, size)...)) {
				t.Fatalf("the echo of %d bytes differs", size)
			}
		}
	})
}

func TestBadSendsGiveClearErrors(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{Limits: Limits{MaxMessage: 1 << 20}})
	l := newLedger(p.server)
	ctx := soon(t)
	wantError(t, p.out.Send(ctx, ledgerHandler, make([]byte, MaxHeader+1), nil), "header of 4097 bytes", ErrTooLarge, ErrNotSent)
	wantError(t, p.out.Send(ctx, ledgerHandler, nil, payload(0, 1<<20+1)), "too large", ErrTooLarge, ErrRefused)

	must(t, p.out.Send(ctx, 99, nil, []byte("small")))
	wantError(t, p.out.Flush(ctx), "unknown handler 99", ErrUnknownHandler, ErrRefused)
	wantError(t, p.out.Send(ctx, 98, nil, payload(0, 1<<20)), "handler 98, peer server", ErrUnknownHandler, ErrRefused)
	if recorded(p.server, "unknown handler") != 2 {
		t.Errorf("the receiver recorded %+v", p.server.Snapshot().Errors)
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	wantError(t, p.out.Send(cancelled, ledgerHandler, nil, nil), "not sent", context.Canceled, ErrNotSent)

	n, err := p.out.SendBatch(ctx, ledgerHandler, []Outgoing{ledgerEntry(0, 0), {Header: make([]byte, MaxHeader+1)}})
	if wantError(t, err, "header", ErrTooLarge); n != 1 {
		t.Errorf("the batch sent %d messages before its bad one", n)
	}
	must(t, p.out.Flush(ctx))
	l.settle(t, 1)
}

func TestHandlerPanicLosesOneMessage(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "shm")
	got := make(chan byte, 4)
	p.server.Handle(1, func(m Message) { got <- m.Payload[0] })
	_, err := p.out.SendBatch(soon(t), 1, []Outgoing{{Payload: []byte{1}}, {}, {Payload: []byte{2}}})
	must(t, errors.Join(err, p.out.Send(soon(t), 1, nil, nil), p.out.Send(soon(t), 1, nil, []byte{3})))
	if first, second, third := receive(t, got), receive(t, got), receive(t, got); first != 1 || second != 2 || third != 3 {
		t.Fatalf("got %d, %d, %d", first, second, third)
	}
	if recorded(p.server, "message_test.go") != 2 {
		t.Errorf("recorded %+v", p.server.Snapshot().Errors)
	}
}

// block makes the server's next handler wait, holding its view, until the returned function is called.
func block(t *testing.T, p pair) (unblock func()) {
	entered, release, intact := make(chan struct{}), make(chan struct{}), make(chan bool, 1)
	p.server.Handle(blockHandler, func(m Message) {
		close(entered)
		<-release
		intact <- bytes.Equal(m.Payload, payload(3, 5000))
	})
	must(t, p.out.Send(soon(t), blockHandler, nil, payload(3, 5000)))
	receive(t, entered)
	unblock = sync.OnceFunc(func() {
		close(release)
		if !receive(t, intact) {
			t.Error("the blocked handler's view changed under it")
		}
	})
	t.Cleanup(unblock)
	return unblock
}

func TestBlockedHandlerStallsOnlyItsOwnMessages(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		var handled atomic.Uint64
		p.server.Handle(9, func(Message) { handled.Add(1) })
		unblock := block(t, p)

		sent, err := uint64(0), error(nil)
		for ; sent < 1e6; sent++ {
			if err = p.out.Send(within(t, 200*time.Millisecond), 9, nil, payload(0, 1000)); err != nil {
				break
			}
		}
		wantError(t, err, "not sent", context.DeadlineExceeded, ErrNotSent)
		if held := p.in.session.Stats().Held[wire.Messages]; handled.Load() != 0 || held > 2<<20 {
			t.Fatalf("%d messages overtook the blocked one, and %d bytes are held", handled.Load(), held)
		}
		must(t, p.out.Flush(soon(t)))
		back := newLedger(p.client)
		back.settle(t, startFlood(soon(t), p.in, 2, 100).stop(t))
		other := newLedger(p.server)
		other.settle(t, startFlood(soon(t), dial(t, p.client, p.out.address), 2, 100).stop(t))

		unblock()
		eventually(t, "the backlog", func() bool { return handled.Load() == sent })
	})
}

func TestFloodingPeersWhoseHandlersReplyDoNotDeadlock(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		const count = 20000
		var answered, refused atomic.Int64
		var senders sync.WaitGroup
		for _, n := range []*Node{p.client, p.server} {
			n.Handle(echoedHandler, func(Message) { answered.Add(1) })
			n.Handle(echoHandler, func(m Message) {
				if err := m.Reply(echoedHandler, nil, payload(0, 4000)); errors.Is(err, ErrBudget) && errors.Is(err, ErrNotSent) {
					refused.Add(1)
				}
			})
		}
		for _, e := range []*Endpoint{p.out, p.in} {
			ctx := soon(t)
			senders.Go(func() {
				for range count {
					if err := e.Send(ctx, echoHandler, nil, payload(0, 200)); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		senders.Wait()
		eventually(t, "every reply", func() bool { return answered.Load()+refused.Load() == 2*count })
	})
}

func TestReplyQueueIsBounded(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{Limits: Limits{Replies: 1 << 20}}, Config{})
	var handled atomic.Int64
	p.server.Handle(9, func(Message) { handled.Add(1) })
	unblock := block(t, p)
	var sent int64
	for _, size := range []int{1000, 200_000} {
		var err error
		for i := 0; err == nil && i < 1e5; i++ {
			if err = (&Message{Endpoint: p.out}).Reply(9, nil, payload(0, size)); err == nil {
				sent++
			}
		}
		wantError(t, err, "replies wait for the peer", ErrBudget, ErrNotSent)
	}
	unblock()
	must(t, p.out.Flush(soon(t)))
	eventually(t, "the queued replies", func() bool { return handled.Load() == sent })
}

func TestHandlerMaySendAndWait(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		ctx, l := soon(t), newLedger(p.client)
		p.server.Handle(ledgerHandler, func(m Message) {
			if err := errors.Join(m.Endpoint.Send(ctx, ledgerHandler, m.Header, m.Payload), m.Endpoint.Flush(ctx)); err != nil {
				t.Error(err)
			}
		})
		l.settle(t, startFlood(ctx, p.out, 3, 100).stop(t))
		eventually(t, "the last handler", func() bool { return p.in.session.Stats().Held[wire.Messages] == 0 })
	})
}

func TestCancelledLargeSendIsNotDelivered(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		sizes := make(chan int, 8)
		p.server.Handle(9, func(m Message) { sizes <- len(m.Payload) })
		unblock := block(t, p)
		// The receiver takes two large messages ahead of their turn, and not a third.
		must(t, errors.Join(p.out.Send(soon(t), 9, nil, payload(0, 2<<20)), p.out.Send(soon(t), 9, nil, payload(0, 3<<20))))
		err := p.out.Send(expiringWhen(t, func() bool { return waitingFor(p.out, 50*time.Millisecond) > 0 }), 9, nil, payload(0, 4<<20))
		wantError(t, err, "outcome unknown", context.DeadlineExceeded, ErrOutcomeUnknown)
		must(t, errors.Join(p.out.Send(soon(t), 9, nil, payload(0, 5)), p.out.Flush(soon(t))))
		unblock()
		for _, want := range []int{2 << 20, 3 << 20, 5} {
			if got := receive(t, sizes); got != want {
				t.Fatalf("got a message of %d bytes, want %d", got, want)
			}
		}
		eventually(t, "the buffers to be freed", func() bool { return p.server.budgets.buffers.Used() == 0 })
	})
}

func TestCloseDeliversWhatWasSent(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		l, events := newLedger(p.server), p.server.Events(soon(t))
		sent := startFlood(soon(t), p.out, 3, 200).stop(t)
		must(t, p.client.Close())
		wantError(t, p.out.Send(soon(t), 1, nil, nil), "not sent", net.ErrClosed)
		for event := range events {
			if event.Kind == EventClosed {
				wantError(t, event.Err, "client", ErrPeerClosed)
				break
			}
		}
		wantError(t, p.in.Send(soon(t), 1, nil, nil), "client", ErrPeerClosed, ErrNotSent)
		must(t, p.server.Close())
		if got := l.received.Load(); got != sent || l.err() != nil {
			t.Fatalf("handled %d of %d by the end of Close: %v", got, sent, l.err())
		}
		if errs := append(p.server.Snapshot().Errors, p.client.Snapshot().Errors...); len(errs) > 0 {
			t.Errorf("an orderly close recorded %+v", errs)
		}
	})
}

func TestNodeDialsItselfAndPeersDialEachOther(t *testing.T) {
	t.Parallel()
	a, b := openNode(t, Config{}), openNode(t, Config{})
	atA, atB := listen(t, a), listen(t, b)
	for _, route := range []struct {
		from, to *Node
		address  string
	}{{a, a, atA}, {a, b, atB}, {b, a, atA}} {
		l, e := newLedger(route.to), dial(t, route.from, route.address)
		l.settle(t, startFlood(soon(t), e, 3, 50).stop(t))
	}
}
