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
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/message"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
)

// Handle sets or replaces the handler for an id. A message that finds none is
// refused, so set it before a peer can send. One endpoint's messages are handled one
// at a time, in order; different endpoints' at once. A handler may block, which stalls
// only its endpoint's later messages. A panic in it is logged, and loses that message alone.
func (n *Node) Handle(id HandlerID, handler func(Message)) {
	if handler == nil {
		panic("wasmlane: nil handler")
	}
	n.handlers.change(id, func(h *handlerEntry) { h.form, h.whole = message.Whole, handler })
}

// HandleOffer is Handle for a handler that says where each payload goes. A large
// one travels straight there, and Limits.MaxMessage does not apply to it.
func (n *Node) HandleOffer(id HandlerID, handler func(Offer)) {
	if handler == nil {
		panic("wasmlane: nil handler")
	}
	whole := func(m Message) {
		handler(Offer{Endpoint: m.Endpoint, Header: m.Header, Size: len(m.Payload), arrived: m.Payload})
	}
	n.handlers.change(id, func(h *handlerEntry) { h.form, h.whole, h.placed = message.Placed, whole, handler })
}

// An Offer is a message whose payload has no place yet. It is valid until its
// handler returns. A large payload that the handler does not receive is declined,
// and its Send fails with ErrCancelledByPeer.
type Offer struct {
	Endpoint *Endpoint
	Header   []byte
	// Size is the payload's length.
	Size int

	arrived  []byte
	incoming *message.Incoming
}

// Receive scatters the payload over dst. Call it once, or again after ErrShortBuffer.
func (o Offer) Receive(ctx context.Context, dst ...[]byte) (err error) {
	switch buffers := rendezvous.Many(dst); {
	case o.incoming != nil:
		err = o.incoming.Receive(ctx, buffers)
	case o.Size > buffers.Len():
		err = fault.ShortBuffer(o.Size, buffers.Len())
	default:
		buffers.Fill(o.arrived)
	}
	return o.Endpoint.failed("receive", err)
}

// A handlerTable is read without a lock, and copied to be changed.
type handlerTable struct {
	mu   sync.Mutex
	byID atomic.Pointer[[]handlerEntry]
}

// A handlerEntry keeps placed after its form has changed, for offers that were accepted before.
type handlerEntry struct {
	form   message.Form
	whole  func(Message)
	placed func(Offer)
}

func (t *handlerTable) change(id HandlerID, edit func(*handlerEntry)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var old []handlerEntry
	if current := t.byID.Load(); current != nil {
		old = *current
	}
	table := make([]handlerEntry, max(len(old), int(id)+1))
	copy(table, old)
	edit(&table[id])
	t.byID.Store(&table)
}

// known returns the entry of an id that has a handler.
func (t *handlerTable) known(id HandlerID) *handlerEntry { return &(*t.byID.Load())[id] }

// consumer is an Endpoint as its protocols see it.
type consumer Endpoint

func (c *consumer) Form(id HandlerID) message.Form {
	if table := c.node.handlers.byID.Load(); table != nil && int(id) < len(*table) {
		return (*table)[id].form
	}
	return message.Unknown
}

func (c *consumer) Handle(id HandlerID, header, payload []byte) {
	defer c.survive(id)
	c.node.handlers.known(id).whole(Message{(*Endpoint)(c), header, payload})
}

func (c *consumer) HandleIncoming(id HandlerID, header []byte, payload *message.Incoming) {
	defer c.survive(id)
	c.node.handlers.known(id).placed(Offer{Endpoint: (*Endpoint)(c), Header: header, Size: payload.Size, incoming: payload})
}

func (c *consumer) HandleBatch(id HandlerID, batch *message.Batch) {
	for !c.handleUntilPanic(id, batch) {
	}
}

func (c *consumer) handleUntilPanic(id HandlerID, batch *message.Batch) (finished bool) {
	defer c.survive(id)
	for {
		header, payload, ok := batch.Next()
		if !ok {
			return true
		}
		c.node.handlers.known(id).whole(Message{(*Endpoint)(c), header, payload})
	}
}

func (c *consumer) survive(id HandlerID) {
	if problem := recover(); problem != nil {
		c.Report(fmt.Errorf("%w: handler %d: %v at %s", ErrHandlerPanic, id, problem, panicSite()))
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
