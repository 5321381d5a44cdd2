package core

import (
	"context"
	"errors"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/rma"
)

type (
	// A Region is memory that peers can reach through its keys, until its Close.
	// Its methods are Bytes, Key and Close.
	Region = rma.Region
	// A Key names a region and carries Rights. It marshals as binary or text, and is a secret.
	Key = rma.Key
	// Rights say what a key allows.
	Rights = rma.Rights
	// An AtomicOp is an operation on a word of a region.
	AtomicOp = rma.Operator
)

// The rights, which combine with |.
const (
	CanRead   = rma.Read
	CanWrite  = rma.Write
	CanAtomic = rma.Atomics
	CanAll    = CanRead | CanWrite | CanAtomic
)

// The atomic operations. Each yields the value that was there before.
const (
	AtomicAdd  = rma.Add
	AtomicSwap = rma.Swap
	AtomicAnd  = rma.And
	AtomicOr   = rma.Or
	AtomicXor  = rma.Xor
)

// Register makes data a region. The node serves its peers' accesses by itself,
// at any moment, until the region's Close. Under RDMA it also keeps data pinned
// once a transfer has used it, so register the buffers that you put from or receive into.
func (n *Node) Register(data []byte) *Region { return n.keepPinned(n.regions.Register(data)) }

func (n *Node) keepPinned(region *Region) *Region {
	if n.rdma != nil {
		n.regions.LendPins(region)
	}
	return region
}

// Alloc makes a region of size zeroed bytes. A peer on this host whose key can
// read maps it, and then reaches it at the speed of memory. The region's Bytes
// lie outside Go's heap, and must not be used after its Close.
func (n *Node) Alloc(size int) (*Region, error) {
	region, err := n.regions.Alloc(size)
	if err != nil {
		return nil, &Error{Op: "alloc", Err: err}
	}
	return n.keepPinned(region), nil
}

// Put writes src at offset in the peer's region, and returns when it is there.
func (e *Endpoint) Put(ctx context.Context, key Key, offset int, src []byte) error {
	op, err := e.memory.Put(ctx, &key, offset, src)
	return e.finish(ctx, "put", op, err)
}

// Get fills dst from offset in the peer's region.
func (e *Endpoint) Get(ctx context.Context, key Key, offset int, dst []byte) error {
	op, err := e.memory.Get(ctx, &key, offset, dst)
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
// Accesses in flight take effect in no set order; see Fence.
func (e *Endpoint) StartPut(ctx context.Context, key Key, offset int, src []byte) *Request {
	op, err := e.memory.Put(ctx, &key, offset, src)
	return newRequest(e, "put", op, err)
}

// StartGet is to Get what StartPut is to Put.
func (e *Endpoint) StartGet(ctx context.Context, key Key, offset int, dst []byte) *Request {
	op, err := e.memory.Get(ctx, &key, offset, dst)
	return newRequest(e, "get", op, err)
}

// Put is Endpoint.Put without the wait.
func (w *Window) Put(ctx context.Context, key Key, offset int, src []byte) error {
	op, err := w.endpoint.memory.Put(ctx, &key, offset, src)
	return w.add(ctx, "put", op, err)
}

// Get is Endpoint.Get without the wait.
func (w *Window) Get(ctx context.Context, key Key, offset int, dst []byte) error {
	op, err := w.endpoint.memory.Get(ctx, &key, offset, dst)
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
		if err := key.Check(need, segment.Offset, len(segment.Data)); err != nil {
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

// Atomic64 applies op to the 64-bit word at offset, which must be aligned, and
// returns what was there before. It happens exactly once, and agrees with
// sync/atomic at the owner and with other peers on any lane.
func (e *Endpoint) Atomic64(ctx context.Context, key Key, offset int, op AtomicOp, operand uint64) (uint64, error) {
	return e.atomic(ctx, &key, offset, rma.Change{Operator: op, Width: 8, Operand: operand})
}

// Atomic32 is Atomic64 for a 32-bit word.
func (e *Endpoint) Atomic32(ctx context.Context, key Key, offset int, op AtomicOp, operand uint32) (uint32, error) {
	old, err := e.atomic(ctx, &key, offset, rma.Change{Operator: op, Width: 4, Operand: uint64(operand)})
	return uint32(old), err
}

// CompareAndSwap64 stores next if the word equals expected. It returns what was
// there before, which equals expected if it stored.
func (e *Endpoint) CompareAndSwap64(ctx context.Context, key Key, offset int, expected, next uint64) (uint64, error) {
	return e.atomic(ctx, &key, offset, rma.Change{Operator: rma.CompareAndSwap, Width: 8, Operand: next, Comparand: expected})
}

// CompareAndSwap32 is CompareAndSwap64 for a 32-bit word.
func (e *Endpoint) CompareAndSwap32(ctx context.Context, key Key, offset int, expected, next uint32) (uint32, error) {
	old, err := e.atomic(ctx, &key, offset, rma.Change{Operator: rma.CompareAndSwap, Width: 4, Operand: uint64(next), Comparand: uint64(expected)})
	return uint32(old), err
}

func (e *Endpoint) atomic(ctx context.Context, key *Key, offset int, change rma.Change) (uint64, error) {
	old, op, err := e.memory.Atomic(ctx, key, offset, change)
	if op != nil {
		old, err = rma.Fetched(ctx, op)
	}
	return old, e.failed("atomic", err)
}

// Atomic64 is Endpoint.Atomic64 without the wait, and so without the old value.
func (w *Window) Atomic64(ctx context.Context, key Key, offset int, op AtomicOp, operand uint64) error {
	return w.atomic(ctx, &key, offset, rma.Change{Operator: op, Width: 8, Operand: operand})
}

// Atomic32 is Endpoint.Atomic32 without the wait, and so without the old value.
func (w *Window) Atomic32(ctx context.Context, key Key, offset int, op AtomicOp, operand uint32) error {
	return w.atomic(ctx, &key, offset, rma.Change{Operator: op, Width: 4, Operand: uint64(operand)})
}

func (w *Window) atomic(ctx context.Context, key *Key, offset int, change rma.Change) error {
	_, op, err := w.endpoint.memory.Atomic(ctx, key, offset, change)
	return w.add(ctx, "atomic", op, err)
}
