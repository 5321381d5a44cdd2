package core

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/protocols/rma"
	"github.com/wasmlane/wasmlane/protocols/rpc"
)

// A RemoteError is what a call's handler returned, in the fields Class and Text. It
// matches context.Canceled, context.DeadlineExceeded, fs.ErrNotExist, fs.ErrExist,
// fs.ErrPermission or a cause of this package if the handler's error did.
type RemoteError = rpc.RemoteError

// A Call is a request at its handler, which owns Request.
type Call struct {
	Endpoint *Endpoint
	Request  []byte
	// Bulk holds the caller's buffers in order. They can be reached while the caller waits.
	Bulk []BulkHandle
}

// HandleCall sets the handler for a method. Handlers run concurrently. ctx has the
// caller's deadline, and ends when the caller gives up or the endpoint ends. The
// reply must stay unchanged for as long as ctx lasts. An error reaches the caller
// as a RemoteError, which is Permanent unless made by WithClass. A panic fails that call alone.
// Names that begin with "wasmlane." are the library's own, and HandleCall panics on them.
func (n *Node) HandleCall(method string, handler func(ctx context.Context, call Call) ([]byte, error)) {
	if handler == nil {
		panic("wasmlane: nil handler")
	}
	if strings.HasPrefix(method, reservedPrefix) {
		panic("wasmlane: the method " + quoted(method) + " has the reserved prefix " + reservedPrefix)
	}
	n.handleCall(method, handler)
}

func (n *Node) handleCall(method string, handler func(context.Context, Call) ([]byte, error)) {
	n.methods.Set(method, func(ctx context.Context, from rpc.Owner, request []byte, keys []rma.Key) (reply []byte, err error) {
		e := (*Endpoint)(from.(*consumer))
		defer func() {
			if problem := recover(); problem != nil {
				// The value may hold what the caller must not see.
				reply, err = nil, ErrHandlerPanic
				n.report(e, errlog.Subject{Op: "call " + quoted(method), Peer: e.label}, fmt.Errorf("%w: %v at %s", err, problem, panicSite()))
			}
		}()
		call := Call{Endpoint: e, Request: request}
		for _, key := range keys {
			call.Bulk = append(call.Bulk, BulkHandle{e, Key(key)})
		}
		return handler(ctx, call)
	})
}

// Call runs a method at the peer and returns its reply, which the caller owns. request
// is in use, and the handler can pull from or push to the bulk buffers, until Call returns and never after.
func (e *Endpoint) Call(ctx context.Context, method string, request []byte, bulk ...Bulk) ([]byte, error) {
	var keys []rma.Key
	for _, b := range bulk {
		region := e.node.regions.Register(b.data)
		defer region.Close()
		keys = append(keys, region.Key(b.rights))
	}
	reply, err := e.calls.Call(ctx, method, request, keys)
	if err != nil {
		return nil, e.failed("call "+quoted(method), err)
	}
	return reply, nil
}

func quoted(name string) string { return strconv.Quote(name[:min(len(name), 64)]) }

// A Bulk is a buffer of any size that goes with a call, and moves only as its handler asks.
type Bulk struct {
	data   []byte
	rights Rights
}

// Pullable returns a Bulk that the handler may read.
func Pullable(data []byte) Bulk { return Bulk{data, CanRead} }

// Pushable returns a Bulk that the handler may write.
func Pushable(data []byte) Bulk { return Bulk{data, CanWrite} }

// A BulkHandle is a caller's Bulk as the handler sees it.
type BulkHandle struct {
	endpoint *Endpoint
	key      Key
}

// Size returns the length of the caller's buffer.
func (h BulkHandle) Size() int { return h.key.Size() }

// Key returns the buffer's key, for a Window or for GetV and PutV.
func (h BulkHandle) Key() Key { return h.key }

// Pull fills dst from offset in the caller's buffer.
func (h BulkHandle) Pull(ctx context.Context, offset int, dst []byte) error {
	return h.endpoint.Get(ctx, h.key, offset, dst)
}

// Push writes src at offset in the caller's buffer.
func (h BulkHandle) Push(ctx context.Context, offset int, src []byte) error {
	return h.endpoint.Put(ctx, h.key, offset, src)
}

// Classify gives a handler's error its class. The class of a call that the
// handler made itself says nothing of whether the handler may run again.
func (*consumer) Classify(err error) ErrorClass {
	if marked, ok := errors.AsType[*classified](err); ok && marked.class >= Temporary && marked.class <= OutcomeUnknown {
		return marked.class
	}
	if ClassOf(err) == OutcomeUnknown {
		return OutcomeUnknown
	}
	return Permanent
}
