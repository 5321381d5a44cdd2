package core

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/protocols/message"
)

// MaxHeader is the longest header of a message, in bytes.
const MaxHeader = message.MaxHeader

// A HandlerID names a handler at the receiver.
type HandlerID = message.ID

// Outgoing is one message of a batch.
type Outgoing = message.Outgoing

// A Message is what a handler receives. Header and Payload are views that are
// valid until the handler returns. On shared memory the peer could still write
// to them, so copy what must stay as it was checked.
type Message struct {
	Endpoint        *Endpoint
	Header, Payload []byte
}

// Reply sends a message back and never blocks, so two peers cannot deadlock
// through it. What cannot leave at once is copied to a queue. When that holds
// Limits.Replies bytes, Reply fails with ErrNotSent and ErrBudget.
func (m Message) Reply(id HandlerID, header, payload []byte) error {
	if err := m.Endpoint.messages.Reply(id, header, payload); err != nil {
		return m.Endpoint.failed("reply", err)
	}
	return nil
}

// Handle sets the handler for an id. Do so before Listen or Dial, since a message
// without a handler is refused. One endpoint's messages are handled one at a time,
// in order; different endpoints' at once. A handler may block, which stalls only
// its endpoint's later messages. A panic in it is logged, and loses that message alone.
func (n *Node) Handle(id HandlerID, handler func(Message)) {
	if handler == nil {
		panic("wasmlane: nil handler")
	}
	n.handlers.set(id, handler)
}

// Send sends a message, and returns when header and payload are free for reuse.
// It waits while the peer is behind. Flush confirms delivery.
func (e *Endpoint) Send(ctx context.Context, id HandlerID, header, payload []byte) error {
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

// A handlerTable is read without a lock, and copied to be changed.
type handlerTable struct {
	mu   sync.Mutex
	byID atomic.Pointer[[]func(Message)]
}

func (t *handlerTable) set(id HandlerID, handler func(Message)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var old []func(Message)
	if current := t.byID.Load(); current != nil {
		old = *current
	}
	table := make([]func(Message), max(len(old), int(id)+1))
	copy(table, old)
	table[id] = handler
	t.byID.Store(&table)
}

func (t *handlerTable) get(id HandlerID) func(Message) {
	if table := t.byID.Load(); table != nil && int(id) < len(*table) {
		return (*table)[id]
	}
	return nil
}

// consumer is an Endpoint as the runner of its node's handlers.
type consumer Endpoint

func (c *consumer) Knows(id HandlerID) bool { return c.node.handlers.get(id) != nil }

func (c *consumer) Handle(id HandlerID, header, payload []byte) {
	defer c.survive(id)
	c.node.handlers.get(id)(Message{(*Endpoint)(c), header, payload})
}

func (c *consumer) HandleBatch(id HandlerID, batch *message.Batch) {
	for !c.handleUntilPanic(id, batch) {
	}
}

func (c *consumer) handleUntilPanic(id HandlerID, batch *message.Batch) (finished bool) {
	defer c.survive(id)
	handler := c.node.handlers.get(id)
	for {
		header, payload, ok := batch.Next()
		if !ok {
			return true
		}
		handler(Message{(*Endpoint)(c), header, payload})
	}
}

func (c *consumer) survive(id HandlerID) {
	if problem := recover(); problem != nil {
		c.Report(fmt.Errorf("handler %d panicked: %v at %s", id, problem, panicSite()))
	}
}

func (c *consumer) Report(err error) {
	c.node.report((*Endpoint)(c), errlog.Subject{Op: "message", Peer: c.label}, err)
}

// panicSite, in a deferred function, names the innermost frames of the user's code.
func panicSite() string {
	var counters [16]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(3, counters[:])])
	var sites []string
	for more := true; more && len(sites) < 4; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !strings.HasPrefix(frame.Function, "runtime.") {
			sites = append(sites, fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line))
		}
	}
	return strings.Join(sites, " < ")
}
