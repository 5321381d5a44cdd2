package core

import (
	"context"

	"github.com/wasmlane/wasmlane/protocols/rma"
)

// An AtomicOp is an operation on a word of a region.
type AtomicOp = rma.Operator

// The atomic operations. Each yields the value that was there before.
const (
	AtomicAdd  AtomicOp = rma.Add
	AtomicSwap AtomicOp = rma.Swap
	AtomicAnd  AtomicOp = rma.And
	AtomicOr   AtomicOp = rma.Or
	AtomicXor  AtomicOp = rma.Xor
)

// Atomic64 applies op to the 64-bit word at offset, which must be aligned, and
// returns what was there before. It happens exactly once, and agrees with
// sync/atomic at the owner and with other peers on any lane.
func (e *Endpoint) Atomic64(ctx context.Context, key Key, offset int, op AtomicOp, operand uint64) (uint64, error) {
	return e.atomic(ctx, key.inner(), offset, rma.Change{Operator: op, Width: 8, Operand: operand})
}

// Atomic32 is Atomic64 for a 32-bit word.
func (e *Endpoint) Atomic32(ctx context.Context, key Key, offset int, op AtomicOp, operand uint32) (uint32, error) {
	old, err := e.atomic(ctx, key.inner(), offset, rma.Change{Operator: op, Width: 4, Operand: uint64(operand)})
	return uint32(old), err
}

// CompareAndSwap64 stores next if the word equals expected. It returns what was
// there before, which equals expected if it stored.
func (e *Endpoint) CompareAndSwap64(ctx context.Context, key Key, offset int, expected, next uint64) (uint64, error) {
	return e.atomic(ctx, key.inner(), offset, rma.Change{Operator: rma.CompareAndSwap, Width: 8, Operand: next, Comparand: expected})
}

// CompareAndSwap32 is CompareAndSwap64 for a 32-bit word.
func (e *Endpoint) CompareAndSwap32(ctx context.Context, key Key, offset int, expected, next uint32) (uint32, error) {
	old, err := e.atomic(ctx, key.inner(), offset, rma.Change{Operator: rma.CompareAndSwap, Width: 4, Operand: uint64(next), Comparand: uint64(expected)})
	return uint32(old), err
}

func (e *Endpoint) atomic(ctx context.Context, key *rma.Key, offset int, change rma.Change) (uint64, error) {
	old, op, err := e.memory.Atomic(ctx, key, offset, change)
	if op != nil {
		old, err = rma.Fetched(ctx, op)
	}
	return old, e.failed("atomic", err)
}

// Atomic64 is Endpoint.Atomic64 without the wait, and so without the old value.
func (w *Window) Atomic64(ctx context.Context, key Key, offset int, op AtomicOp, operand uint64) error {
	return w.atomic(ctx, key.inner(), offset, rma.Change{Operator: op, Width: 8, Operand: operand})
}

// Atomic32 is Endpoint.Atomic32 without the wait, and so without the old value.
func (w *Window) Atomic32(ctx context.Context, key Key, offset int, op AtomicOp, operand uint32) error {
	return w.atomic(ctx, key.inner(), offset, rma.Change{Operator: op, Width: 4, Operand: uint64(operand)})
}

func (w *Window) atomic(ctx context.Context, key *rma.Key, offset int, change rma.Change) error {
	_, op, err := w.endpoint.memory.Atomic(ctx, key, offset, change)
	return w.add(ctx, "atomic", op, err)
}
