package session

import (
	"context"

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
	Owner Owner
	// Err is the result, once the ticket is ready.
	Err error

	session *Session
	awaits  string
	signal  progress.Signal
	ticket  progress.Ticket
}

// Begin starts an operation that s will complete. awaits tells an operator what it waits for.
func (op *Op) Begin(s *Session, owner Owner, awaits string) {
	op.Owner, op.Err, op.session, op.awaits, op.ticket = owner, nil, s, awaits, op.signal.Ticket()
}

// Complete ends the operation. Its owner may be recycled before this returns.
func (op *Op) Complete(err error) {
	op.Err = err
	op.signal.Fire()
}

// Clear drops what a complete Op refers to, before it goes to a pool.
func (op *Op) Clear() { op.Err, op.session = nil, nil }

// Ticket is ready once the operation is complete.
func (op *Op) Ticket() progress.Ticket { return op.ticket }

// Await returns nil once the operation is complete, or the error of ctx. It cancels nothing.
func (op *Op) Await(ctx context.Context) error { return op.session.Wait(ctx, op.awaits, op.ticket) }

// Finish waits for the operation, cancels it if ctx ends first, and recycles it.
// A nil Op stands for one that succeeded at once.
func (op *Op) Finish(ctx context.Context) error {
	if op == nil {
		return nil
	}
	if err := op.Await(ctx); err != nil {
		op.Owner.Cancel(err)
	}
	err := op.Err
	op.Owner.Recycle()
	return err
}
