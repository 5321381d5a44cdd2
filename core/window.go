package core

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/protocols/session"
)

// A Window keeps several operations in flight on one endpoint, in the order of
// the calls. A call's buffers stay in use until size later calls have returned,
// or Wait has. A call may return the error of an earlier one, and when its
// context ends it cancels the one that it waits for.
type Window struct {
	endpoint *Endpoint
	// inFlight lets operations that end at once skip the rest.
	inFlight atomic.Int32
	turn     chan struct{} // a lock that a context can give up on
	slots    []windowSlot
	next     int
}

type windowSlot struct {
	op   *session.Op
	name string
}

// maxWindow is far past the point where a larger window stops helping.
const maxWindow = 1 << 16

// Window returns a window of size operations, which is held between 1 and 65536.
func (e *Endpoint) Window(size int) *Window {
	return &Window{endpoint: e, turn: make(chan struct{}, 1), slots: make([]windowSlot, min(max(size, 1), maxWindow))}
}

// Send is Endpoint.Send without the wait for a large payload to leave.
func (w *Window) Send(ctx context.Context, id HandlerID, header []byte, payload ...[]byte) error {
	p := w.endpoint.messages
	if len(payload) == 1 && ctx.Err() == nil && w.inFlight.Load() == 0 && p.Small(header, payload[0]) && p.SendAtOnce(id, header, payload[0]) {
		return nil
	}
	op, err := p.Send(ctx, id, header, payload)
	return w.add(ctx, "send", op, err)
}

func (w *Window) add(ctx context.Context, name string, op *session.Op, err error) error {
	if op == nil && err == nil && w.inFlight.Load() == 0 {
		return nil
	}
	return w.rotate(ctx, windowSlot{op, name}, err)
}

// rotate puts a new operation in the place of the oldest, and finishes that.
func (w *Window) rotate(ctx context.Context, added windowSlot, err error) error {
	e := w.endpoint
	if !acquire(ctx, w.turn) {
		return e.finish(ctx, added.name, added.op, err)
	}
	defer func() { <-w.turn }()
	if added.op != nil {
		w.inFlight.Add(1)
	}
	// A call that failed to start takes its turn too, or the oldest buffer would not be free when promised.
	earlier := w.replace(ctx, added)
	if err != nil && earlier != nil {
		return errors.Join(e.failed(added.name, err), earlier)
	}
	return cmp.Or(e.failed(added.name, err), earlier)
}

func (w *Window) replace(ctx context.Context, added windowSlot) error {
	oldest := w.slots[w.next]
	w.slots[w.next], w.next = added, (w.next+1)%len(w.slots)
	if oldest.op == nil {
		return nil
	}
	defer w.inFlight.Add(-1)
	return w.endpoint.failed(oldest.name, oldest.op.Finish(ctx))
}

// Wait ends every operation in flight and returns the first error. If ctx ends, it cancels them.
func (w *Window) Wait(ctx context.Context) error {
	if !acquire(ctx, w.turn) {
		return w.endpoint.failed("wait for a window that another call is using", ctx.Err())
	}
	defer func() { <-w.turn }()
	var first error
	for w.inFlight.Load() > 0 {
		if err := w.replace(ctx, windowSlot{}); first == nil {
			first = err
		}
	}
	return first
}
