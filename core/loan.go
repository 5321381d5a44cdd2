package core

import (
	"context"

	"github.com/wasmlane/wasmlane/protocols/loan"
)

// A Loan is a buffer that one peer can read in place. It can be lent any number
// of times, and stays valid until Release, also after its endpoint or node has closed.
type Loan loan.Loan

// Bytes returns the buffer. It must not be used after Release, nor written while it is lent.
func (l *Loan) Bytes() []byte { return (*loan.Loan)(l).Bytes() }

// Release gives the buffer back. It fails with ErrLoan if the loan is lent out or was released before.
func (l *Loan) Release() error { return (*loan.Loan)(l).Release() }

// NewLoan returns a buffer of size bytes, with unspecified contents, for Lend on
// this endpoint. It keeps up to 64 released buffers or 256 MiB for reuse, so a loan for each message is cheap.
// Only this peer can ever see the memory; it can see all of it until Release.
func (e *Endpoint) NewLoan(size int) (*Loan, error) {
	l, err := e.loans.New(size)
	return (*Loan)(l), e.failed("new loan", err)
}

// Lend is Send with the first length bytes of a loan as the payload. On shared
// memory nothing is copied: the handler reads the loan itself, and Lend returns
// when the handler has. On other lanes it is sent from where it lies. Either way
// the loan may then be written and lent again, even after an error.
func (e *Endpoint) Lend(ctx context.Context, id HandlerID, header []byte, payload *Loan, length int) error {
	op, err := e.messages.Lend(ctx, id, header, (*loan.Loan)(payload), length)
	return e.finish(ctx, "lend", op, err)
}

// Lend is Endpoint.Lend without the wait.
func (w *Window) Lend(ctx context.Context, id HandlerID, header []byte, payload *Loan, length int) error {
	op, err := w.endpoint.messages.Lend(ctx, id, header, (*loan.Loan)(payload), length)
	return w.add(ctx, "lend", op, err)
}
