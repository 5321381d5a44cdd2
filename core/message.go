package core

import (
	"context"
	"fmt"

	"github.com/wasmlane/wasmlane/protocols/message"
)

// MaxHeader is the longest header of a message, in bytes.
const MaxHeader = message.MaxHeader

// A HandlerID names a handler at the receiver. It is a uint16.
type HandlerID = message.ID

// Outgoing is one message of a batch. Its fields are Header and Payload, which are free when SendBatch returns.
type Outgoing = message.Outgoing

// A Message is what a handler receives. Header and Payload are views that are
// valid until the handler returns. On shared memory the peer could still write
// to them, so copy what must stay as it was checked. Do not write to them.
type Message struct {
	Endpoint        *Endpoint
	Header, Payload []byte
}

// Reply sends a message back and never blocks, so two peers cannot deadlock
// through it. What the peer does not take within a moment is copied to a queue. When
// that holds Limits.Replies bytes, Reply fails with ErrNotSent and ErrBudget.
func (m *Message) Reply(id HandlerID, header, payload []byte) error {
	return m.Endpoint.reply(id, header, payload)
}

func (e *Endpoint) reply(id HandlerID, header, payload []byte) error {
	if p := e.messages; p.Small(header, payload) && p.SendAtOnce(id, header, payload) {
		return nil
	}
	return e.failed("reply", e.messages.Reply(id, header, payload))
}

// Send sends a message whose payload is gathered from the given parts, and returns
// when they are free for reuse. It waits while the peer is behind. Flush confirms delivery.
func (e *Endpoint) Send(ctx context.Context, id HandlerID, header []byte, payload ...[]byte) error {
	if p := e.messages; len(payload) == 1 && ctx.Err() == nil && p.Small(header, payload[0]) && p.SendAtOnce(id, header, payload[0]) {
		return nil
	}
	op, err := e.messages.Send(ctx, id, header, payload)
	if op != nil {
		err = op.Finish(ctx)
	}
	if err != nil {
		return e.failed(sendOp(id), err)
	}
	return nil
}

// SendBatch sends messages in order, at a fraction of the cost of a call each if
// they are small. It returns how many were sent; an error is that of the next.
func (e *Endpoint) SendBatch(ctx context.Context, id HandlerID, batch []Outgoing) (int, error) {
	n, err := e.messages.SendBatch(ctx, id, batch)
	if err != nil {
		return n, e.failed(sendOp(id), err)
	}
	return n, nil
}

func sendOp(id HandlerID) string { return fmt.Sprintf("send to handler %d", id) }
