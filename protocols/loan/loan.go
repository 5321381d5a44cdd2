// Package loan is zero copy: the sender fills a buffer that only its peer can
// map, and the peer's handler reads it in place.
//
// A loan is announced like any large message, with the buffer's id added. A
// receiver that cannot map it pulls it instead, so the same frame works on
// every lane and through replay.
//
// All state is guarded by the session's lock.
package loan

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/sharedmem"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

const (
	// MaxLoans bounds one endpoint's buffers each way. Each is a mapping.
	MaxLoans = 1024
	page     = 4 << 10
	// Released buffers are kept for reuse, up to these bounds.
	maxIdle      = 64
	maxIdleBytes = 256 << 20
)

// A Pool is one session's loans, both ways.
type Pool struct {
	session   *session.Session
	transfers *rendezvous.Transfers
	limit     int
	shareable bool
	ended     error

	// bytes and count cover the idle buffers and those that loans hold.
	bytes, count int
	idle         []*buffer
	idleBytes    int
	lendings     map[uint64]*lending

	borrowed      map[uint64]*sharedmem.Memory
	borrowedBytes int
}

type buffer struct {
	data   []byte
	memory *sharedmem.Memory // nil if the peer can share none
	// id is what the peer knows the buffer by, or zero.
	id uint64
	// withdrawn says that the peer may be reading the pages that it once had. It is not used again.
	withdrawn bool
}

// NewPool adds the protocol to s. limit bounds the bytes each way.
func NewPool(s *session.Session, transfers *rendezvous.Transfers, limit int, shareable bool) *Pool {
	p := &Pool{
		session: s, transfers: transfers, limit: limit, shareable: shareable,
		lendings: map[uint64]*lending{}, borrowed: map[uint64]*sharedmem.Memory{},
	}
	s.Register(p, wire.LoanReturned, wire.LoanRetired)
	return p
}

// A Loan is a buffer that can be lent to one peer, any number of times, until Release.
type Loan struct {
	pool   *Pool
	data   []byte
	buffer *buffer // nil once released
	lent   int
}

// capacityFor rounds up by at most a quarter, so that loans of like sizes share buffers.
func capacityFor(size int) int {
	step := max(page, 1<<bits.Len(uint(size))/8)
	return (max(size, 1) + step - 1) / step * step
}

// New returns a loan of size bytes, with unspecified contents.
func (p *Pool) New(size int) (*Loan, error) {
	if size < 0 || size > p.limit {
		return nil, fault.TooLarge("a loan", size, p.limit)
	}
	capacity := min(capacityFor(size), p.limit)
	b, err := p.reserve(capacity)
	if b == nil && err == nil {
		b, err = p.allocate(capacity)
	}
	if err != nil {
		return nil, err
	}
	return &Loan{pool: p, data: b.data[:size:size], buffer: b}, nil
}

// reserve returns an idle buffer, or else makes room for a new one.
func (p *Pool) reserve(capacity int) (*buffer, error) {
	p.session.Lock()
	defer p.session.Unlock()
	if p.ended != nil {
		return nil, p.ended
	}
	for i, b := range slices.Backward(p.idle) {
		if len(b.data) == capacity {
			return p.takeIdleLocked(i), nil
		}
	}
	for p.count >= MaxLoans || p.bytes+capacity > p.limit {
		if len(p.idle) == 0 {
			return nil, fmt.Errorf("%w: %d loans of %d bytes in all have not been released", fault.ErrBudget, p.count, p.bytes)
		}
		p.freeLocked(p.takeIdleLocked(0))
	}
	p.bytes, p.count = p.bytes+capacity, p.count+1
	return nil, nil
}

func (p *Pool) allocate(capacity int) (*buffer, error) {
	if !p.shareable {
		return &buffer{data: make([]byte, capacity)}, nil
	}
	memory, err := sharedmem.New(capacity, capacity)
	if err != nil {
		p.session.Lock()
		defer p.session.Unlock()
		p.bytes, p.count = p.bytes-capacity, p.count-1
		return nil, err
	}
	return &buffer{data: memory.Bytes, memory: memory}, nil
}

func (p *Pool) takeIdleLocked(i int) *buffer {
	b := p.idle[i]
	p.idle, p.idleBytes = slices.Delete(p.idle, i, i+1), p.idleBytes-len(b.data)
	return b
}

func (p *Pool) freeLocked(b *buffer) {
	p.retireLocked(b)
	p.bytes, p.count = p.bytes-len(b.data), p.count-1
	b.memory.Release()
}

func (p *Pool) retireLocked(b *buffer) {
	if b.id != 0 {
		p.session.ControlLocked(wire.LoanRetired, b.id, nil, nil)
		b.id = 0
	}
}

// Bytes returns the buffer. It must not be used after Release, nor written while it is lent.
func (l *Loan) Bytes() []byte { return l.data }

// Release gives the buffer back. It fails if the loan is lent out or was released before.
func (l *Loan) Release() error {
	p := l.pool
	p.session.Lock()
	defer p.session.Unlock()
	switch {
	case l.buffer == nil:
		return fmt.Errorf("%w: it was released before", fault.ErrLoan)
	case l.lent > 0:
		return fmt.Errorf("%w: it is still lent out", fault.ErrLoan)
	case l.buffer.withdrawn || p.ended != nil:
		p.freeLocked(l.buffer)
	default:
		p.idle, p.idleBytes = append(p.idle, l.buffer), p.idleBytes+len(l.buffer.data)
		for len(p.idle) > maxIdle || len(p.idle) > 1 && p.idleBytes > maxIdleBytes {
			p.freeLocked(p.takeIdleLocked(0))
		}
	}
	l.buffer = nil
	return nil
}

// Receive implements session.Protocol.
func (p *Pool) Receive(kind wire.Kind, id uint64, _ []byte) error {
	if kind == wire.LoanRetired {
		p.forgetLocked(id)
	} else if lent := p.lendings[id]; lent != nil && lent.inPlace {
		lent.finishLocked(nil)
	}
	return nil
}

// End implements session.Protocol. Loans stay valid until they are released.
func (p *Pool) End(cause error) {
	p.ended = cause
	for _, lent := range p.lendings {
		lent.finishLocked(fault.Unknown(cause))
	}
	for len(p.idle) > 0 {
		p.freeLocked(p.takeIdleLocked(0))
	}
	for id := range p.borrowed {
		p.forgetLocked(id)
	}
}
