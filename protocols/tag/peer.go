package tag

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/internal/bufpool"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// An Owner is whatever a Peer stands for in the layer above.
type Owner interface {
	// Report takes a failure that no caller is waiting for.
	Report(err error)
}

// A Peer is one session's side of the protocol.
type Peer struct {
	Owner     Owner
	matcher   *Matcher
	session   *session.Session
	transfers *rendezvous.Transfers
	// ended and orphanage are set together, under Matcher.mu.
	ended     error
	orphanage *orphanage
	// entries counts its receives and messages in the matcher's queues. It changes under Matcher.mu.
	entries atomic.Int32
}

// NewPeer adds the protocol to s.
func (m *Matcher) NewPeer(s *session.Session, transfers *rendezvous.Transfers, owner Owner) *Peer {
	p := &Peer{Owner: owner, matcher: m, session: s, transfers: transfers}
	s.Register(p, wire.Tag, wire.TagOffer)
	return p
}

// SendAtOnce sends a small message, if nothing stands in its way. It spares the usual one the layers of Send.
func (p *Peer) SendAtOnce(tag uint64, payload []byte) bool {
	return len(payload) < p.session.EagerBelow(sdk.OpTag) && p.session.SendAtOnce(wire.Tag, tag, nil, payload)
}

// Send commits one message. If it returns an Op, payload is in use until that is complete.
func (p *Peer) Send(ctx context.Context, tag uint64, payload [][]byte) (*session.Op, error) {
	if p.session.Eager(sdk.OpTag, rendezvous.Size(payload)) {
		flat, buffer := rendezvous.Flatten(payload)
		err := p.session.Send(ctx, wire.Tag, tag, nil, flat)
		buffer.Free()
		if err == nil || !errors.Is(err, session.ErrNoCredit) {
			return nil, err
		}
	}
	return p.transfers.Send(ctx, sdk.OpTag, wire.TagOffer, tag, nil, nil, rendezvous.Many(payload))
}

// A message is an offer, or an eager payload that came before its receive.
type message struct {
	entry
	size int
	// An eager payload is in small or, if it does not fit, in buffer.
	small  [24]byte
	buffer *bufpool.Buffer
	// offer is set for an offer. It is guarded by the session's lock.
	offer *offer
}

var messages = sync.Pool{New: func() any { return new(message) }}

func (msg *message) payload() []byte {
	if msg.buffer != nil {
		return msg.buffer.B
	}
	return msg.small[:msg.size]
}

func (msg *message) recycle() {
	msg.buffer.Free()
	msg.pattern, msg.buffer, msg.offer = pattern{}, nil, nil
	messages.Put(msg)
}

func (msg *message) cost() int { return int(wire.Tag.Cost(msg.size)) }

// Receive implements session.Protocol.
func (p *Peer) Receive(kind wire.Kind, tag uint64, body []byte) error {
	if kind == wire.TagOffer {
		return p.onOffer(tag, body)
	}
	m, from := p.matcher, pattern{p, tag, exact}
	m.mu.Lock()
	r, last := m.claimReceiveLocked(from)
	if r == nil {
		msg := m.queueLocked(from, len(body))
		if len(body) > len(msg.small) {
			msg.buffer = bufpool.Get(len(body))
		}
		copy(msg.payload(), body)
		m.mu.Unlock()
		return nil
	}
	m.mu.Unlock()
	r.fill(body)
	p.session.ReleaseLocked(kind, len(body))
	if last {
		p.session.PauseLocked()
	}
	return nil
}

// claimReceiveLocked takes the receive that a message matches, if any, and says whether it was the last one posted.
func (m *Matcher) claimReceiveLocked(message pattern) (r *receive, last bool) {
	e := m.findReceiveLocked(message)
	if e == nil {
		return nil, false
	}
	m.unpostLocked(e)
	m.matchedLocked(e.receive, message)
	return e.receive, m.posted.live == 0
}

func (m *Matcher) queueLocked(from pattern, size int) *message {
	msg := messages.Get().(*message)
	msg.pattern, msg.message, msg.size = from, msg, size
	m.unexpected.push(&msg.entry)
	from.peer.entries.Add(1)
	m.arrived.Fire()
	return msg
}

func (m *Matcher) dequeueLocked(msg *message) {
	m.unexpected.remove(&msg.entry)
	if left, o := msg.peer.entries.Add(-1), msg.peer.orphanage; o != nil {
		if o.remove(msg.cost()); left == 0 {
			o.remove(orphanedPeer)
		}
	}
}
