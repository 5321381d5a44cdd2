package core

import (
	"context"

	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/tag"
)

// A receive takes a message whose tag equals its own in the bits that are set in its mask.
const (
	// ExactTag is the mask that compares every bit.
	ExactTag = ^uint64(0)
	// AnyTag is the mask that compares none.
	AnyTag = uint64(0)
)

// A Status describes a tagged message.
type Status struct {
	// Endpoint is where it came from. It is nil if there was no message.
	Endpoint *Endpoint
	Tag      uint64
	// Size is the payload's length, also after ErrShortBuffer.
	Size int
}

func statusOf(match tag.Match) Status {
	if match.From == nil {
		return Status{}
	}
	return Status{Endpoint: (*Endpoint)(match.From.Owner.(*consumer)), Tag: match.Tag, Size: match.Size}
}

// SendTag sends a tagged message, gathered from the parts of payload, and returns
// when they are free for reuse. A small one is copied at once. A large one waits
// for its receive, and so does any while the peer holds its fill of unmatched ones.
func (e *Endpoint) SendTag(ctx context.Context, tag uint64, payload ...[]byte) error {
	if len(payload) == 1 && ctx.Err() == nil && e.tags.SendAtOnce(tag, payload[0]) {
		return nil
	}
	op, err := e.tags.Send(ctx, tag, payload)
	return e.finish(ctx, "send tag", op, err)
}

// StartSendTag is SendTag that returns once the message has its place in the
// order, which is all that ctx bounds. payload is in use until the request ends.
func (e *Endpoint) StartSendTag(ctx context.Context, tag uint64, payload ...[]byte) *Request {
	op, err := e.tags.Send(ctx, tag, payload)
	return newRequest(e, "send tag", op, err)
}

// SendTag is Endpoint.SendTag without the wait for a large payload to leave.
func (w *Window) SendTag(ctx context.Context, tag uint64, payload ...[]byte) error {
	if len(payload) == 1 && ctx.Err() == nil && w.inFlight.Load() == 0 && w.endpoint.tags.SendAtOnce(tag, payload[0]) {
		return nil
	}
	op, err := w.endpoint.tags.Send(ctx, tag, payload)
	return w.add(ctx, "send tag", op, err)
}

// RecvTag receives the oldest message from this peer that matches tag and mask,
// and scatters it over dst. One that does not fit is consumed, and fails with
// ErrShortBuffer; ProbeTag tells a size beforehand. Messages that had arrived
// when the peer closed or died can still be received.
func (e *Endpoint) RecvTag(ctx context.Context, tag, mask uint64, dst ...[]byte) (Status, error) {
	if len(dst) == 1 {
		if got, size, ok := e.tags.Catch(tag, mask, dst[0]); ok {
			return Status{e, got, size}, nil
		}
	}
	return receiveTag(ctx, e, e.node.tags.Post(e.tags, tag, mask, rendezvous.Many(dst)))
}

// RecvTag is Endpoint.RecvTag from any peer.
func (n *Node) RecvTag(ctx context.Context, tag, mask uint64, dst ...[]byte) (Status, error) {
	return receiveTag(ctx, nil, n.tags.Post(nil, tag, mask, rendezvous.Many(dst)))
}

func receiveTag(ctx context.Context, from *Endpoint, op *session.Op) (Status, error) {
	_ = op.Resolve(ctx) // conclude returns its error.
	return conclude(from, "receive tag", op)
}

// StartRecvTag posts a receive, as RecvTag does, and returns at once. dst is in use until the request ends.
func (e *Endpoint) StartRecvTag(tag, mask uint64, dst ...[]byte) *Request {
	return newRequest(e, "receive tag", e.node.tags.Post(e.tags, tag, mask, rendezvous.Many(dst)), nil)
}

// StartRecvTag is Endpoint.StartRecvTag from any peer.
func (n *Node) StartRecvTag(tag, mask uint64, dst ...[]byte) *Request {
	return newRequest(nil, "receive tag", n.tags.Post(nil, tag, mask, rendezvous.Many(dst)), nil)
}

// ProbeTag waits for a message that RecvTag would take, and describes it without taking it.
func (e *Endpoint) ProbeTag(ctx context.Context, tag, mask uint64) (Status, error) {
	match, err := e.node.tags.Probe(ctx, e.tags, tag, mask)
	return statusOf(match), e.failed("probe tag", err)
}

// ProbeTag is Endpoint.ProbeTag from any peer.
func (n *Node) ProbeTag(ctx context.Context, tag, mask uint64) (Status, error) {
	match, err := n.tags.Probe(ctx, nil, tag, mask)
	if err != nil {
		return Status{}, describe(errlog.Subject{Op: "probe tag"}, err)
	}
	return statusOf(match), nil
}

// PeekTag is ProbeTag that does not wait. It reports whether there is a message.
func (e *Endpoint) PeekTag(tag, mask uint64) (Status, bool) {
	match, _ := e.node.tags.Peek(e.tags, tag, mask)
	return statusOf(match), match.From != nil
}

// PeekTag is Endpoint.PeekTag from any peer.
func (n *Node) PeekTag(tag, mask uint64) (Status, bool) {
	match, _ := n.tags.Peek(nil, tag, mask)
	return statusOf(match), match.From != nil
}
