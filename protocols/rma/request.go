package rma

import (
	"context"
	"errors"
	"sync"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// A request waits for the owner's answer.
type request struct {
	session.Op
	client *Client
	id     uint64
	kind   wire.Kind
	// dst is a get's buffer, or that of a put that began as a move.
	dst     []byte
	values  [3]uint64
	sink    rendezvous.Sink
	pulling bool

	// lane is set while the access is a move. If that fails, token and offset serve
	// to ask the owner, and offer is then a put's transfer.
	lane   *session.Lane
	token  token
	offset int
	offer  uint64
	// exposure is what an Expose is for.
	exposure exposure
}

var requests = sync.Pool{New: func() any { return new(request) }}

func (c *Client) ask(ctx context.Context, kind wire.Kind, head, body, dst []byte) (*session.Op, error) {
	c.session.Lock()
	if c.ended != nil {
		c.session.Unlock()
		return nil, fault.NotSent(c.ended)
	}
	r := c.newRequestLocked(kind, dst)
	c.session.Unlock()
	if err := c.session.Send(ctx, kind, r.id, head, body); err != nil {
		r.Cancel(err)
		r.Recycle()
		return nil, err
	}
	return &r.Op, nil
}

func (c *Client) newRequestLocked(kind wire.Kind, dst []byte) *request {
	c.lastID++
	r := requests.Get().(*request)
	r.client, r.id, r.kind, r.dst = c, c.lastID, kind, dst
	r.Begin(c.session, r, "the answer to a remote memory operation")
	c.requests[r.id] = r
	return r
}

// valuesOf finishes a request whose answer is values.
func valuesOf(ctx context.Context, op *session.Op) ([3]uint64, error) {
	r := op.Owner.(*request)
	defer r.Recycle()
	err := op.Resolve(ctx)
	return r.values, err
}

// Receive implements session.Protocol. An answer without a request comes after its cancellation.
func (c *Client) Receive(kind wire.Kind, id uint64, body []byte) error {
	r, fields := c.requests[id], wire.Reader{Rest: body}
	if r != nil && (r.lane != nil || r.kind == wire.PutOffer) {
		return fault.Violation("an answer to a request that was never sent")
	}
	if kind == wire.GetOffer {
		return c.onGetOffer(r, &fields)
	}
	switch {
	case r == nil:
	case r.pulling || kind == wire.GetData && (r.kind != wire.Get || len(body) != len(r.dst)):
		return fault.Violation("an answer does not fit its request")
	case kind == wire.GetData:
		copy(r.dst, body)
		r.finishLocked(nil)
	default:
		verdict := wire.Verdict(fields.Word())
		if r.values = [3]uint64{fields.Word(), fields.Word(), fields.Word()}; fields.Short ||
			verdict == wire.Accepted && (r.kind == wire.Get || r.kind == wire.GetLarge) {
			return fault.Violation("a malformed result")
		}
		r.finishLocked(verdict.Err())
	}
	return nil
}

func (c *Client) onGetOffer(r *request, fields *wire.Reader) error {
	descriptor, err := rendezvous.ReadDescriptor(fields)
	switch {
	case err != nil:
		return err
	case r == nil:
		return c.transfers.RefuseLocked(descriptor, wire.Declined)
	case r.pulling || r.kind != wire.GetLarge || descriptor.Size != len(r.dst):
		return fault.Violation("an answer does not fit its request")
	}
	if err := c.transfers.ExpectLocked(&r.sink, descriptor, r); err != nil {
		return err
	}
	r.pulling = true
	r.sink.PullLocked(rendezvous.One(r.dst))
	return nil
}

// TransferredLocked implements rendezvous.Receiver.
func (r *request) TransferredLocked(err error) {
	switch {
	case errors.Is(err, fault.ErrCancelledByPeer):
		err = fault.Refused(fault.ErrBadKey) // An owner gives up only when the region closes.
	case err != nil:
		err = fault.Unknown(err)
	}
	r.finishLocked(err)
}

func (r *request) finishLocked(err error) {
	c := r.client
	delete(c.requests, r.id)
	r.dst, r.pulling, r.lane, r.offer = nil, false, nil, 0
	if r.kind == wire.Expose {
		r.exposedLocked(err)
	} else {
		r.Complete(err)
	}
	c.finished.Fire()
}

// Cancel implements session.Owner.
func (r *request) Cancel(cause error) {
	c := r.client
	c.session.Lock()
	defer c.session.Unlock()
	if c.requests[r.id] != r {
		return
	}
	switch {
	case r.offer != 0:
		c.transfers.AbortLocked(r.offer, cause) // which finishes r
		return
	case r.lane != nil:
		r.lane.RecallLocked(r)
	case r.pulling:
		r.sink.DeclineLocked(wire.Declined)
	}
	r.finishLocked(fault.Unknown(cause))
}

// Recycle implements session.Owner.
func (r *request) Recycle() {
	r.client, r.values = nil, [3]uint64{}
	r.Clear()
	requests.Put(r)
}
