package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/internal/clock"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/rma"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

type client struct {
	session   *session.Session
	transfers *rendezvous.Transfers
	maxReply  int
	// Ids are never used twice, so a late reply matches no newer call.
	lastID uint64
	calls  map[uint64]*call
}

type call struct {
	session.Op
	client *client
	id     uint64
	reply  []byte
	sink   rendezvous.Sink
	// large says that the reply came, or is coming, by rendezvous.
	large bool
}

var calls = sync.Pool{New: func() any { return new(call) }}

// Call runs a method at the peer and returns its reply.
func (c *client) Call(ctx context.Context, method string, request []byte, keys []rma.Key) ([]byte, error) {
	switch {
	case len(method) > MaxMethod:
		return nil, fault.NotSent(fault.TooLarge("a method's name", len(method), MaxMethod))
	case len(keys) > MaxKeys:
		return nil, fault.NotSent(fmt.Errorf("%w: %d bulk handles exceed the limit of %d", fault.ErrTooLarge, len(keys), MaxKeys))
	}
	pending := calls.Get().(*call)
	defer pending.Recycle()
	c.session.Lock()
	c.lastID++
	pending.client, pending.id = c, c.lastID
	pending.Begin(c.session, pending, "the reply to a call")
	c.calls[pending.id] = pending
	c.session.Unlock()

	if err := c.send(ctx, pending.id, method, request, keys); err != nil {
		pending.Cancel(err)
		return nil, err
	}
	if err := pending.Resolve(ctx); err != nil {
		return nil, blameDeadline(ctx, err)
	}
	// A handler may reuse its reply once its deadline has passed, which is never before this one's.
	if pending.large && clock.Overdue(ctx) {
		return nil, fault.Unknown(context.DeadlineExceeded)
	}
	return pending.reply, nil
}

// blameDeadline names the true cause where the peer gave up a large reply at the
// call's deadline, which its timer may notice before that of ctx does.
func blameDeadline(ctx context.Context, err error) error {
	if errors.Is(err, fault.ErrOutcomeUnknown) && errors.Is(err, fault.ErrCancelledByPeer) && clock.Overdue(ctx) {
		return fault.Unknown(context.DeadlineExceeded)
	}
	return err
}

func (c *client) send(ctx context.Context, id uint64, method string, request []byte, keys []rma.Key) error {
	var timeout time.Duration
	if deadline, ok := ctx.Deadline(); ok {
		timeout = max(time.Until(deadline), 1)
	}
	var space [96]byte
	head := wire.AppendWords(space[:0], uint64(timeout), uint64(len(keys)<<16|len(method)))
	for _, key := range keys {
		head, _ = key.AppendBinary(head)
	}
	head = append(head, method...)
	if c.session.Eager(sdk.OpCall, len(request)) {
		return c.session.Send(ctx, wire.Call, id, head, request)
	}
	op, err := c.transfers.Send(ctx, sdk.OpCall, wire.CallOffer, id, head, nil, rendezvous.One(request))
	if err != nil {
		return err
	}
	return op.Finish(ctx)
}

// Receive implements session.Protocol.
func (c *client) Receive(kind wire.Kind, id uint64, body []byte) error {
	pending, fields := c.calls[id], wire.Reader{Rest: body}
	switch {
	case pending != nil && pending.large:
		return fault.Violation("a call was answered twice")
	case kind == wire.ReplyOffer:
		return c.onReplyOffer(pending, &fields)
	case pending == nil:
	case kind == wire.Reply:
		pending.reply = bytes.Clone(body)
		pending.finishLocked(nil)
	default:
		pending.finishLocked(readError(&fields))
	}
	return nil
}

// notRun stands in the place of a class where no handler was run.
const notRun = 0

func readError(fields *wire.Reader) error {
	class, verdict := sdk.ErrorClass(fields.Word()), wire.Verdict(fields.Word())
	if class == notRun {
		return max(verdict, wire.Failed).Err()
	}
	return &RemoteError{Class: min(class, sdk.OutcomeUnknown), Text: fault.Printable(string(fields.Rest)), cause: verdict.Cause()}
}

func (c *client) onReplyOffer(pending *call, fields *wire.Reader) error {
	descriptor, err := rendezvous.ReadDescriptor(fields)
	switch {
	case err != nil:
		return err
	case pending == nil:
		return c.transfers.RefuseLocked(descriptor, wire.Declined)
	case descriptor.Size > c.maxReply:
		pending.finishLocked(fault.Unknown(fault.TooLarge("the reply", descriptor.Size, c.maxReply)))
		return c.transfers.RefuseLocked(descriptor, wire.TooLarge)
	}
	if err := c.transfers.ExpectLocked(&pending.sink, descriptor, pending); err != nil {
		return err
	}
	pending.reply, pending.large = make([]byte, descriptor.Size), true
	pending.sink.PullLocked(rendezvous.One(pending.reply))
	return nil
}

// TransferredLocked implements rendezvous.Receiver.
func (pending *call) TransferredLocked(err error) {
	if err != nil {
		err = fault.Unknown(err)
	}
	pending.finishLocked(err)
}

func (pending *call) finishLocked(err error) {
	delete(pending.client.calls, pending.id)
	pending.Complete(err)
}

// Cancel implements session.Owner.
func (pending *call) Cancel(cause error) {
	c := pending.client
	c.session.Lock()
	defer c.session.Unlock()
	if c.calls[pending.id] != pending {
		return
	}
	if pending.large {
		pending.sink.DeclineLocked(wire.Declined)
	} else if !errors.Is(cause, fault.ErrNotSent) {
		c.session.ControlLocked(wire.CallCancel, pending.id, nil, nil)
	}
	pending.finishLocked(fault.Unknown(cause))
}

// Recycle implements session.Owner.
func (pending *call) Recycle() {
	pending.client, pending.reply, pending.large = nil, nil, false
	pending.Clear()
	calls.Put(pending)
}

// End implements session.Protocol.
func (c *client) End(cause error) {
	for _, pending := range c.calls {
		pending.finishLocked(fault.Unknown(cause))
	}
}
