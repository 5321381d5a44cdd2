package session

import (
	"context"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
)

// An Owner is a protocol's state for one operation, with the Op inside it.
type Owner interface {
	// Cancel returns with the operation complete: by cause, or as it already was.
	Cancel(cause error)
	// Recycle is called once, after completion, when nobody refers to the Op any more.
	Recycle()
}

// An Op is an operation in flight. It completes exactly once.
type Op struct {
	Awaited
	Owner Owner
	// Err is the result, once the operation is complete.
	Err    error
	signal progress.Signal
}

// Awaited is what it takes to wait for an Op. A copy stays good after the Op has been recycled.
type Awaited struct {
	Ticket  progress.Ticket
	session *Session
	what    string
}

// Ready reports whether the operation is complete. The zero Awaited is.
func (a *Awaited) Ready() bool { return a.Ticket == progress.Ticket{} || a.Ticket.Ready() }

// Await returns nil once the operation is complete, or the error of ctx. It cancels nothing.
func (a *Awaited) Await(ctx context.Context) error { return a.session.Wait(ctx, a.what, a.Ticket) }

// AwaitAny is Await for the first of several operations, of which this is one.
func (a *Awaited) AwaitAny(ctx context.Context, tickets []progress.Ticket) error {
	return a.session.Wait(ctx, a.what, tickets...)
}

// Begin starts an operation that s will probably complete, or any session if s is
// nil. what tells an operator what it waits for, as in Wait.
func (op *Op) Begin(s *Session, owner Owner, what string) {
	op.Owner, op.Err, op.Awaited = owner, nil, Awaited{op.signal.Ticket(), s, what}
}

// Complete ends the operation. Its owner may be recycled before this returns.
func (op *Op) Complete(err error) {
	op.Err = err
	op.signal.Fire()
}

// Clear drops what a complete Op refers to, before it goes to a pool.
func (op *Op) Clear() { op.Err, op.session = nil, nil }

// Resolve waits for the operation, cancels it if ctx ends first, and returns its result.
func (op *Op) Resolve(ctx context.Context) error {
	if err := op.Await(ctx); err != nil {
		op.Owner.Cancel(err)
	}
	return op.Err
}

// Finish resolves and recycles the operation. A nil Op stands for one that succeeded at once.
func (op *Op) Finish(ctx context.Context) error {
	if op == nil {
		return nil
	}
	err := op.Resolve(ctx)
	op.Owner.Recycle()
	return err
}

// Drain waits until the operations that are now in table, or those of them that
// pick chooses, have left it. The session's lock guards table, and finished fires
// when one leaves.
func Drain[T any](ctx context.Context, s *Session, what string, finished *progress.Signal, table map[uint64]*T, pick func(*T) bool) error {
	s.Lock()
	defer s.Unlock()
	var earlier []uint64
	for id, op := range table {
		if pick == nil || pick(op) {
			earlier = append(earlier, id)
		}
	}
	for _, id := range earlier {
		for table[id] != nil {
			ticket := finished.Ticket()
			s.Unlock()
			err := s.Wait(ctx, what, ticket)
			s.Lock()
			if err != nil {
				return fault.Unknown(err)
			}
		}
	}
	return nil
}
