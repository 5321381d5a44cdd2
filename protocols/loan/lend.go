package loan

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// A lending is one loan on its way to one handler.
type lending struct {
	session.Op
	loan *Loan
	rendezvous.Descriptor
	// inPlace says that the peer reads the buffer itself, and will say when it is done.
	inPlace  bool
	answered func(error)
}

var lendings = sync.Pool{New: func() any { return new(lending) }}

// Lend sends the first length bytes of a loan as a message's payload. arg and
// header are the message's. The Op is complete when the loan may be written again.
func (p *Pool) Lend(ctx context.Context, arg uint64, header []byte, l *Loan, length int) (*session.Op, error) {
	var space [rendezvous.DescriptorSize + 16]byte
	p.session.Lock()
	lent, err := p.beginLocked(l, length)
	if err != nil {
		p.session.Unlock()
		return nil, err
	}
	head := wire.AppendWords(lent.Append(space[:0]), p.shareLocked(l.buffer), uint64(len(l.buffer.data)))
	p.session.Unlock()

	if err := p.session.Send(ctx, wire.MessageLoan, arg, head, header); err != nil {
		p.session.Lock()
		p.transfers.WithdrawLocked(lent.ID, err)
		if p.lendings[lent.ID] == lent {
			lent.finishLocked(err)
		}
		p.session.Unlock()
		lent.Recycle()
		return nil, err
	}
	return &lent.Op, nil
}

func (p *Pool) beginLocked(l *Loan, length int) (*lending, error) {
	switch {
	case l == nil || l.pool != p:
		return nil, fault.NotSent(fmt.Errorf("%w: it does not belong to this endpoint", fault.ErrLoan))
	case l.buffer == nil:
		return nil, fault.NotSent(fmt.Errorf("%w: it has been released", fault.ErrLoan))
	case length < 0 || length > len(l.data):
		return nil, fault.NotSent(fmt.Errorf("%w: %d bytes of a loan of %d", fault.ErrOutOfBounds, length, len(l.data)))
	}
	lent := lendings.Get().(*lending)
	if lent.answered == nil {
		lent.answered = lent.onAnswerLocked
	}
	descriptor, err := p.transfers.OfferLocked(sdk.OpMessage, rendezvous.One(l.data[:length]), lent.answered)
	if err != nil {
		return nil, err
	}
	lent.loan, lent.Descriptor, lent.inPlace = l, descriptor, false
	lent.Begin(p.session, lent, "the peer's handler to finish with a loan")
	p.lendings[lent.ID] = lent
	l.lent++
	return lent, nil
}

// shareLocked returns the id under which the peer can map b, or zero if it is to be copied.
func (p *Pool) shareLocked(b *buffer) uint64 {
	if b.memory == nil || p.session.Sharing() == nil {
		return 0
	}
	if b.memory.File != nil {
		if b.id = p.session.ShareLocked(b.memory.File); b.id != 0 {
			b.memory.CloseFile()
		}
	}
	return b.id
}

func (lent *lending) onAnswerLocked(err error) {
	if lent.inPlace = errors.Is(err, wire.ErrInPlace); !lent.inPlace {
		lent.finishLocked(err)
	} else if lane := lent.loan.pool.session.Sharing(); lane != nil {
		lane.CountInPlace(lent.Size)
	}
}

func (lent *lending) finishLocked(err error) {
	l := lent.loan
	delete(l.pool.lendings, lent.ID)
	l.lent--
	if b := l.buffer; b.id != 0 && errors.Is(err, fault.ErrOutcomeUnknown) {
		// The peer may yet read its pages, so the caller goes on with others.
		l.pool.retireLocked(b)
		b.withdrawn = true
		if failure := b.memory.Withdraw(); failure != nil {
			err = fault.Unknown(errors.Join(fault.Cause(err), failure))
		}
	}
	lent.Complete(err)
}

// Cancel implements session.Owner.
func (lent *lending) Cancel(cause error) {
	p := lent.loan.pool
	p.session.Lock()
	defer p.session.Unlock()
	p.transfers.AbortLocked(lent.ID, cause)
	if p.lendings[lent.ID] == lent {
		lent.finishLocked(fault.Unknown(cause))
	}
}

// Recycle implements session.Owner.
func (lent *lending) Recycle() {
	lent.loan = nil
	lent.Clear()
	lendings.Put(lent)
}
