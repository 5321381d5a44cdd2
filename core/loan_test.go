package core

import (
	"bytes"
	"context"
	"errors"
	"math"
	"net"
	"testing"
)

var loanOperations = []operation{
	{name: "loan", huge: true, prepare: func(w *worker) step {
		box := newMailbox(w)
		return box.step(1, func(m []Outgoing) error {
			l, err := w.out.NewLoan(len(m[0].Payload))
			if err != nil {
				return err
			}
			return errors.Join(w.out.Lend(w.ctx, box.id, m[0].Header, l, copy(l.Bytes(), m[0].Payload)), l.Release())
		})
	}},
	{name: "loans windowed, to an offer handler", prepare: func(w *worker) step {
		box, window := newMailbox(w), w.out.Window(2)
		w.server.HandleOffer(box.id, box.handleOffer())
		loans := []*Loan{newLoan(w.t, w.out, w.largest), newLoan(w.t, w.out, w.largest)}
		return box.step(len(loans), func(messages []Outgoing) (err error) {
			for i, m := range messages {
				err = errors.Join(err, window.Lend(w.ctx, box.id, m.Header, loans[i], copy(loans[i].Bytes(), m.Payload)))
			}
			return errors.Join(err, window.Wait(w.ctx))
		})
	}},
}

// newLoan returns a loan that holds payload 1.
func newLoan(t *testing.T, e *Endpoint, size int) *Loan {
	t.Helper()
	l, err := e.NewLoan(size)
	must(t, err)
	t.Cleanup(func() { _ = l.Release() }) // The test may have.
	copy(l.Bytes(), payload(1, size))
	return l
}

// holdView makes the server's handler 9 pass on its payload, and keep it until the returned function is called.
func holdView(t *testing.T, p pair) (views <-chan []byte, release func()) {
	seen := make(chan []byte, 1)
	ctx, release := context.WithCancel(t.Context())
	p.server.Handle(9, func(m Message) {
		seen <- m.Payload
		<-ctx.Done()
	})
	return seen, release
}

func TestLoanIsReadInPlaceOnSharedMemory(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "shm")
	for _, size := range []int{1, largeSize} {
		views, release := holdView(t, p)
		l := newLoan(t, p.out, size)
		lent := inBackground(func() error { return p.out.Lend(t.Context(), 9, nil, l, size) })
		view := receive(t, views)
		must(t, same(nil, view, payload(1, size)))
		// Against the rules, to show that the handler's view is the very same memory.
		copy(l.Bytes(), payload(2, size))
		must(t, same(nil, view, payload(2, size)))
		wantError(t, l.Release(), "still lent out", ErrLoan)
		release()
		must(t, receive(t, lent))
	}
	if received := bytesReceived(p.in); received > 1000 {
		t.Fatalf("%d bytes crossed the lane", received)
	}
}

func TestLoanOutlivesItsEndpointAndNode(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		p.server.Handle(9, func(Message) {})
		l := newLoan(t, p.out, largeSize)
		must(t, p.out.Lend(soon(t), 9, nil, l, largeSize))
		must(t, errors.Join(p.client.Close(), p.server.Close()))
		must(t, same(nil, l.Bytes(), payload(1, largeSize)))
		clear(l.Bytes())
		wantError(t, p.out.Lend(soon(t), 9, nil, l, 1), "lend", ErrNotSent, net.ErrClosed)
		must(t, l.Release())
		_, err := p.out.NewLoan(1)
		wantError(t, err, "new loan", net.ErrClosed)
	})
}

func TestViewOfALoanOutlivesItsLender(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "shm")
	views, release := holdView(t, p)
	defer release()
	l := newLoan(t, p.out, largeSize)
	lent := inBackground(func() error { return p.out.Lend(t.Context(), 9, nil, l, largeSize) })
	view := receive(t, views)
	_ = p.client.Close() // Whether the flush waits for a loan is not the point.
	wantError(t, receive(t, lent), "lend", ErrOutcomeUnknown)
	clear(l.Bytes())
	must(t, l.Release())
	receive(t, p.in.Done())
	must(t, same(nil, view, payload(1, largeSize)))
}

func TestWritesAfterACancelledLoanAreNotDelivered(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		handled := make(chan []byte, 2)
		p.server.Handle(9, func(m Message) { handled <- bytes.Clone(m.Payload) })
		unblock := block(t, p)
		l, window := newLoan(t, p.out, 8<<20), p.out.Window(1)
		must(t, window.Lend(soon(t), 9, nil, l, 8<<20))
		if err := window.Wait(cancelled()); err != nil || p.out.session.Sharing() != nil {
			wantError(t, err, "lend", context.Canceled, ErrOutcomeUnknown)
		}
		must(t, same(nil, l.Bytes(), payload(1, 8<<20)))
		copy(l.Bytes(), payload(2, 8<<20))
		unblock()
		must(t, p.out.Lend(soon(t), 9, nil, l, 100))

		got := receive(t, handled)
		if len(got) != 100 {
			must(t, same(nil, got, payload(1, 8<<20)))
			got = receive(t, handled)
		}
		must(t, same(l.Release(), got, payload(2, 100)))
	})
}

func TestMisusedLoansGiveTypedErrors(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		l := newLoan(t, p.out, 100)
		wantError(t, p.out.Lend(soon(t), 9, nil, l, 100), "lend", ErrRefused, ErrUnknownHandler)
		wantError(t, p.out.Lend(soon(t), 9, nil, l, 101), "101 bytes", ErrNotSent, ErrOutOfBounds)
		wantError(t, p.out.Lend(soon(t), 9, nil, l, -1), "-1 bytes", ErrNotSent, ErrOutOfBounds)
		wantError(t, p.out.Lend(soon(t), 9, payload(0, MaxHeader+1), l, 1), "header", ErrNotSent, ErrTooLarge)
		wantError(t, p.out.Lend(cancelled(), 9, nil, l, 1), "lend", ErrNotSent, context.Canceled)
		wantError(t, p.out.Lend(soon(t), 9, nil, nil, 0), "lend", ErrNotSent, ErrLoan)
		wantError(t, p.in.Lend(soon(t), 9, nil, l, 1), "this endpoint", ErrNotSent, ErrLoan)
		must(t, l.Release())

		// The next loan takes the same buffer, which a second Release must not free.
		next := newLoan(t, p.out, 100)
		wantError(t, l.Release(), "released before", ErrLoan)
		wantError(t, p.out.Lend(soon(t), 9, nil, l, 1), "released", ErrNotSent, ErrLoan)
		clear(newLoan(t, p.out, 100).Bytes())
		must(t, same(nil, next.Bytes(), payload(1, 100)))
		wantUnharmed(t, p)
	})
}

func TestLoansAreBounded(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{Lanes: []string{"shm"}, Limits: Limits{Loans: largeSize}}, Config{Limits: Limits{Loans: 1}})
	for _, size := range []int{-1, largeSize + 1, math.MaxInt} {
		_, err := p.out.NewLoan(size)
		wantError(t, err, "new loan", ErrTooLarge)
	}
	l := newLoan(t, p.out, largeSize)
	_, err := p.out.NewLoan(1)
	wantError(t, err, "not been released", ErrBudget)

	views, release := holdView(t, p)
	defer release()
	must(t, p.out.Lend(soon(t), 9, nil, l, largeSize))
	if must(t, same(nil, receive(t, views), l.Bytes())); bytesReceived(p.in) < largeSize {
		t.Fatal("a loan past the receiver's limit was not copied")
	}
	must(t, l.Release())
	newLoan(t, p.out, 1)
}
