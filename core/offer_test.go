package core

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"
)

var messageOperations = []operation{
	{name: "send", huge: true, prepare: func(w *worker) step {
		box := newMailbox(w)
		return box.step(1, func(m []Outgoing) error { return w.out.Send(w.ctx, box.id, m[0].Header, m[0].Payload) })
	}},
	{name: "send gathered", prepare: func(w *worker) step {
		box := newMailbox(w)
		return box.step(1, func(m []Outgoing) error { return w.out.Send(w.ctx, box.id, m[0].Header, split(m[0].Payload, 3)...) })
	}},
	{name: "send windowed", prepare: func(w *worker) step {
		box, window := newMailbox(w), w.out.Window(2)
		return box.step(3, func(messages []Outgoing) (err error) {
			for _, m := range messages {
				err = errors.Join(err, window.Send(w.ctx, box.id, m.Header, m.Payload))
			}
			return errors.Join(err, window.Wait(w.ctx))
		})
	}},
	{name: "send batch", prepare: func(w *worker) step {
		box := newMailbox(w)
		return box.step(3, func(messages []Outgoing) error {
			_, err := w.out.SendBatch(w.ctx, box.id, messages)
			return err
		})
	}},
	{name: "reply", prepare: func(w *worker) step {
		box := newMailbox(w)
		w.client.Handle(box.id, box.handle)
		w.server.Handle(box.id, func(m Message) {
			if err := m.Reply(box.id, m.Header, m.Payload); err != nil {
				box.arrivals <- arrival{err: err}
			}
		})
		return box.step(1, func(m []Outgoing) error { return w.out.Send(w.ctx, box.id, m[0].Header, m[0].Payload) })
	}},
	{name: "offer scattered", huge: true, prepare: func(w *worker) step {
		box := newMailbox(w)
		w.server.HandleOffer(box.id, box.handleOffer())
		return box.step(1, func(m []Outgoing) error { return w.out.Send(w.ctx, box.id, m[0].Header, split(m[0].Payload, 2)...) })
	}},
}

// A mailbox checks one worker's messages, whose headers hold the seed of their payloads.
type mailbox struct {
	*worker
	id       HandlerID
	arrivals chan arrival
}

type arrival struct {
	seed uint64
	size int
	err  error
}

func newMailbox(w *worker) *mailbox {
	box := &mailbox{worker: w, id: HandlerID(100 + w.id), arrivals: make(chan arrival, 64)}
	w.server.Handle(box.id, box.handle)
	return box
}

func seedHeader(seed uint64) []byte { return binary.LittleEndian.AppendUint64(nil, seed) }

func (box *mailbox) check(err error, header, got []byte) {
	seed := binary.LittleEndian.Uint64(header)
	box.arrivals <- arrival{seed, len(got), same(err, got, payload(seed, len(got)))}
}

func (box *mailbox) handle(m Message) { box.check(nil, m.Header, m.Payload) }

func (box *mailbox) handleOffer() func(Offer) {
	room := make([]byte, box.largest)
	return func(o Offer) { box.check(o.Receive(box.ctx, split(room[:o.Size], 4)...), o.Header, room[:o.Size]) }
}

func (box *mailbox) expect(seed uint64, size int) error {
	select {
	case got := <-box.arrivals:
		if got.err == nil && (got.seed != seed || got.size != size) {
			return fmt.Errorf("got message %d of %d bytes, want message %d", got.seed, got.size, seed)
		}
		return got.err
	case <-box.ctx.Done():
		return fmt.Errorf("message %d never came", seed)
	}
}

// step sends count messages, and waits for each to be handled.
func (box *mailbox) step(count int, send func([]Outgoing) error) step {
	return func(size int) error {
		first, messages := box.seed+1, make([]Outgoing, count)
		for i := range messages {
			messages[i].Payload = box.fresh(size)
			messages[i].Header = seedHeader(box.seed)
		}
		err := box.inFlight(func() error { return send(messages) })
		for seed := first; err == nil && seed <= box.seed; seed++ {
			err = box.expect(seed, size)
		}
		return err
	}
}

const largeSize = 1 << 20

func TestOfferTooLargeForItsBufferCanBeReceivedAgain(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		results := make(chan error, 2)
		p.server.HandleOffer(9, func(o Offer) {
			room := make([]byte, o.Size)
			results <- o.Receive(t.Context(), room[1:])
			results <- same(o.Receive(t.Context(), room), room, payload(1, o.Size))
		})
		for _, size := range []int{100, largeSize} {
			must(t, p.out.Send(soon(t), 9, nil, payload(1, size)))
			wantError(t, receive(t, results), fmt.Sprint(size), ErrShortBuffer)
			must(t, receive(t, results))
		}
	})
}

func TestOfferThatIsNotReceivedIsDeclined(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		kept := make(chan Offer, 1)
		p.server.HandleOffer(9, func(o Offer) { kept <- o })
		wantError(t, p.out.Send(soon(t), 9, nil, payload(1, largeSize)), "send", ErrRefused, ErrCancelledByPeer)
		room := make([]byte, largeSize)
		wantError(t, receive(t, kept).Receive(soon(t), room), "handler has returned")
		wantUnharmed(t, p)
	})
}

func TestOfferIsNotBoundByMaxMessage(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{Limits: Limits{MaxMessage: 64 << 10}})
	intact := make(chan bool, 1)
	p.server.HandleOffer(9, func(o Offer) {
		room := make([]byte, o.Size)
		intact <- o.Receive(t.Context(), room) == nil && bytes.Equal(room, payload(1, largeSize))
	})
	if must(t, p.out.Send(soon(t), 9, nil, payload(1, largeSize))); !receive(t, intact) {
		t.Fatal("the payload did not arrive")
	}
}

// wantUnharmed checks that a pair still carries large and small messages, tags and gets.
func wantUnharmed(t *testing.T, p pair) {
	t.Helper()
	w := &worker{pair: p, t: t, ctx: soon(t), id: 77, largest: 100_000}
	for _, op := range []operation{messageOperations[0], tagOperations[0], memoryOperations()[0]} {
		step := op.prepare(w)
		if err := errors.Join(step(8), step(w.largest)); err != nil {
			t.Fatalf("%s no longer works: %v", op.name, err)
		}
	}
}
