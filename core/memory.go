package core

import (
	"context"
	"errors"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// Put writes src at offset in the peer's region, and returns when it is there.
func (e *Endpoint) Put(ctx context.Context, key Key, offset int, src []byte) error {
	op, err := e.memory.Put(ctx, key.inner(), offset, src)
	return e.finish(ctx, "put", op, err)
}

// Get fills dst from offset in the peer's region. After an error, any part of dst may have been written.
func (e *Endpoint) Get(ctx context.Context, key Key, offset int, dst []byte) error {
	op, err := e.memory.Get(ctx, key.inner(), offset, dst)
	return e.finish(ctx, "get", op, err)
}

// PutNotify is Put, and then a message with the given header for a handler at
// the peer. That handler sees all of the data. If the put fails, no message is sent.
func (e *Endpoint) PutNotify(ctx context.Context, key Key, offset int, src []byte, id HandlerID, header []byte) error {
	if len(header) > MaxHeader {
		return e.failed("put", fault.NotSent(fault.TooLarge("a header", len(header), MaxHeader)))
	}
	if err := e.Put(ctx, key, offset, src); err != nil {
		return err
	}
	op, err := e.messages.Send(ctx, id, header, nil)
	return e.finish(ctx, "notify after put", op, err)
}

// StartPut is Put that returns once it is under way, which is all that ctx bounds.
// src is in use until the request ends. Accesses in flight take effect in no set order; see Fence.
func (e *Endpoint) StartPut(ctx context.Context, key Key, offset int, src []byte) *Request {
	op, err := e.memory.Put(ctx, key.inner(), offset, src)
	return newRequest(e, "put", op, err)
}

// StartGet is to Get what StartPut is to Put.
func (e *Endpoint) StartGet(ctx context.Context, key Key, offset int, dst []byte) *Request {
	op, err := e.memory.Get(ctx, key.inner(), offset, dst)
	return newRequest(e, "get", op, err)
}

// Put is Endpoint.Put without the wait.
func (w *Window) Put(ctx context.Context, key Key, offset int, src []byte) error {
	op, err := w.endpoint.memory.Put(ctx, key.inner(), offset, src)
	return w.add(ctx, "put", op, err)
}

// Get is Endpoint.Get without the wait.
func (w *Window) Get(ctx context.Context, key Key, offset int, dst []byte) error {
	op, err := w.endpoint.memory.Get(ctx, key.inner(), offset, dst)
	return w.add(ctx, "get", op, err)
}

// Fence returns when every put, get and atomic that was started before has ended,
// so that later ones come after them. Their errors stay with their requests and windows.
func (e *Endpoint) Fence(ctx context.Context) error { return e.failed("fence", e.memory.Fence(ctx)) }

// A Segment is a local buffer and its offset in a region.
type Segment struct {
	Offset int
	Data   []byte
}

// PutV puts all the segments at once, in no set order. If the key does not allow one of them, none is sent.
func (e *Endpoint) PutV(ctx context.Context, key Key, segments []Segment) error {
	return e.vectored(ctx, "put", key, CanWrite, segments, (*Window).Put)
}

// GetV is to Get what PutV is to Put.
func (e *Endpoint) GetV(ctx context.Context, key Key, segments []Segment) error {
	return e.vectored(ctx, "get", key, CanRead, segments, (*Window).Get)
}

const vectorWindow = 256

func (e *Endpoint) vectored(ctx context.Context, name string, key Key, need Rights, segments []Segment,
	start func(*Window, context.Context, Key, int, []byte) error,
) error {
	for _, segment := range segments {
		if err := key.inner().Check(need, segment.Offset, len(segment.Data)); err != nil {
			return e.failed(name, fault.NotSent(err))
		}
	}
	w := e.Window(min(len(segments), vectorWindow))
	for i, segment := range segments {
		if err := start(w, ctx, key, segment.Offset, segment.Data); err != nil {
			_ = w.Wait(ctx) // The buffers must be free; the first error is the one that tells.
			if failure, ok := errors.AsType[*Error](err); ok && i > 0 {
				failure.Outcome = ErrOutcomeUnknown // Earlier segments may have landed.
			}
			return err
		}
	}
	return w.Wait(ctx)
}
