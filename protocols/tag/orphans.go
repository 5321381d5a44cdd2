package tag

import (
	"errors"
	"fmt"
	"net"

	"github.com/wasmlane/wasmlane/internal/budget"
	"github.com/wasmlane/wasmlane/internal/fault"
)

// orphanedPeer is about what an ended endpoint takes, which its last message keeps alive.
const orphanedPeer = 32 << 10

// An orphanage accounts for messages that have outlived their sessions. Matcher.mu guards it.
type orphanage struct {
	bytes, limit int
	// credit, if set, is charged too. The windows of later senders then stay small, and
	// they wait for their receives, long before the limit drops a message.
	credit *budget.Budget
}

func (o *orphanage) add(bytes int) {
	if o.bytes += bytes; o.credit != nil {
		o.credit.Overdraw(bytes)
	}
}

func (o *orphanage) remove(bytes int) {
	if o.bytes -= bytes; o.credit != nil {
		o.credit.Give(bytes)
	}
}

// End implements session.Protocol. The payloads that have come can still be received.
func (p *Peer) End(cause error) {
	m := p.matcher
	m.mu.Lock()
	defer m.mu.Unlock()
	// One that closed was told that its messages had arrived. Those of the dead may never be wanted, and must not slow the living.
	switch p.ended = cause; {
	case errors.Is(cause, fault.ErrPeerClosed):
		p.orphanage = &m.ofClosed
	case cause == net.ErrClosed: //nolint:errorlint // Only this side's own Close gives the bare error.
		p.orphanage = &m.toDiscard
	default:
		p.orphanage = &m.ofLost
	}
	m.recent.CompareAndSwap(p, nil)
	m.failReceivesLocked(p, cause)
	if p.entries.Load() == 0 {
		return
	}
	held := orphanedPeer
	for _, e := range m.unexpected.from(p) {
		held += e.message.cost()
	}
	p.orphanage.add(held)
	m.dropOldestLocked(p.orphanage)
}

func (m *Matcher) dropOldestLocked(o *orphanage) {
	for e := range m.unexpected.all {
		if o.bytes <= o.limit {
			return
		}
		if e.peer.orphanage == o {
			e.peer.Owner.Report(fmt.Errorf("%w: a message with tag %d was dropped, since nobody received it and its sender has gone", fault.ErrBudget, e.tag))
			m.dequeueLocked(e.message)
			e.message.recycle()
		}
	}
}

// Discard drops the messages of a peer that has ended, and reports them.
func (p *Peer) Discard() {
	// The session is done before its protocols have ended, and until then offers are in the queue.
	p.session.Lock()
	defer p.session.Unlock()
	m := p.matcher
	m.mu.Lock()
	defer m.mu.Unlock()
	left := m.unexpected.from(p)
	if len(left) > 0 {
		p.Owner.Report(fmt.Errorf("the endpoint was closed with tagged messages that nobody had received: %d, the first with tag %d", len(left), left[0].tag))
	}
	for _, e := range left {
		m.dequeueLocked(e.message)
		e.message.recycle()
	}
}
