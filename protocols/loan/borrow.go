package loan

import (
	"github.com/wasmlane/wasmlane/internal/sharedmem"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// BorrowLocked returns a reference to the peer's buffer id, with at least length
// bytes. It returns nil if the payload has to be pulled instead.
func (p *Pool) BorrowLocked(id, capacity uint64, length int) *sharedmem.Memory {
	memory := p.borrowed[id]
	if memory == nil && id != 0 && len(p.borrowed) < MaxLoans && capacity <= uint64(p.limit-p.borrowedBytes) {
		if memory = p.session.MapLocked(id, int(capacity), true); memory != nil {
			p.borrowed[id] = memory
			p.borrowedBytes += len(memory.Bytes)
		}
	}
	if memory == nil || length > len(memory.Bytes) || !memory.Acquire() {
		return nil
	}
	return memory
}

// ReturnLocked drops the reference that BorrowLocked gave for a transfer, and tells the lender.
func (p *Pool) ReturnLocked(transfer uint64, memory *sharedmem.Memory) {
	memory.Release()
	p.session.ControlLocked(wire.LoanReturned, transfer, nil, nil)
}

func (p *Pool) forgetLocked(id uint64) {
	if memory := p.borrowed[id]; memory != nil {
		delete(p.borrowed, id)
		p.borrowedBytes -= len(memory.Bytes)
		memory.Release()
	}
}

// BytesLocked returns the size of this side's buffers, and of the peer's that are mapped here.
func (p *Pool) BytesLocked() (own, borrowed int) { return p.bytes, p.borrowedBytes }
