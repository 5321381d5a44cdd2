package core

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestWaitAnyReturnsTheRequestThatEnded(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{})
	otherOut := dial(t, p.client, p.out.address)
	otherIn := p.server.Endpoints()[1]
	requests := []*Request{nil, p.in.StartRecvTag(1, ExactTag), otherIn.StartRecvTag(2, ExactTag), p.server.StartRecvTag(3, ExactTag)}
	_, err := WaitAny(within(t, 5*time.Millisecond), requests...)
	wantError(t, err, "wait", context.DeadlineExceeded)

	for _, next := range []struct {
		from *Endpoint
		tag  int
	}{{otherOut, 2}, {otherOut, 3}, {p.out, 1}} {
		sent := inBackground(func() error { return next.from.SendTag(t.Context(), uint64(next.tag)) })
		i, err := WaitAny(soon(t), requests...)
		if must(t, errors.Join(err, receive(t, sent))); i != next.tag {
			t.Fatalf("request %d ended, want %d", i, next.tag)
		}
		for range 2 {
			if status, err := requests[i].Wait(cancelled()); err != nil || status.Tag != uint64(i) {
				t.Fatalf("%+v, %v", status, err)
			}
		}
		requests[i] = nil
	}
	_, err = WaitAny(soon(t), requests...)
	wantError(t, err, "no request")
}

func TestWaitAllEndsEveryRequestAndJoinsTheirErrors(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "tcp")
	good, short, never := p.in.StartRecvTag(1, ExactTag), p.in.StartRecvTag(2, ExactTag), p.in.StartRecvTag(3, ExactTag)
	must(t, errors.Join(p.out.SendTag(soon(t), 1), p.out.SendTag(soon(t), 2, []byte("x")), p.out.Flush(soon(t))))
	refused := p.out.StartPut(soon(t), Key{}, 0, nil)
	wantError(t, WaitAll(cancelled(), never, nil, short, refused, good), "receive tag", context.Canceled, ErrShortBuffer, ErrBadKey)
	if must(t, WaitAll(soon(t), good)); !never.Done() {
		t.Fatal("a request is still in flight")
	}
}

func TestCancelWakesAWaiterAndFreesTheBuffer(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		room := make([]byte, 100)
		recv := p.in.StartRecvTag(1, ExactTag, room)
		waited := inBackground(func() error { return WaitAll(t.Context(), recv) })
		eventually(t, "the waiter to sleep", func() bool { return waitingFor(p.in, 0) == 1 })
		recv.Cancel()
		wantError(t, receive(t, waited), "receive tag", context.Canceled)

		must(t, p.out.SendTag(soon(t), 1, payload(1, 100)))
		next := make([]byte, 100)
		_, err := p.in.RecvTag(soon(t), 1, ExactTag, next)
		must(t, same(err, next, payload(1, 100)))
		must(t, same(nil, room, make([]byte, 100)))
	})
}

// Whichever side wins, a receive that succeeds has the bytes that were sent, and a buffer is left alone once it is free.
func TestCancelRacesWithTheTransfer(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		data, room, zeros := make([]byte, largeSize), make([]byte, largeSize), make([]byte, largeSize)
		ctx := soon(t)
		for tag, failures := uint64(0), 0; tag < 100 || failures < 10; tag++ {
			copy(data, payload(tag, largeSize))
			recv, send := p.in.StartRecvTag(tag, ExactTag, room), p.out.StartSendTag(ctx, tag, data)
			for start := time.Now(); time.Since(start) < time.Duration(tag%50)*5*time.Microsecond; {
			}
			if tag%2 == 0 {
				send.Cancel()
				clear(data)
				must(t, p.out.session.Flush(ctx))
			}
			recv.Cancel()
			if _, err := recv.Wait(ctx); err == nil {
				must(t, same(nil, room, payload(tag, largeSize)))
			} else if failures++; !errors.Is(err, context.Canceled) && !errors.Is(err, ErrCancelledByPeer) {
				t.Fatal(err)
			}
			clear(room)
			send.Cancel()
			must(t, same(p.out.Flush(ctx), room, zeros))
		}
		eventually(t, "all credit to be returned", func() bool { return heldBy(p.in) == 0 })
	})
}
