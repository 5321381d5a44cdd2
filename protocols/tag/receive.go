package tag

import (
	"context"
	"sync"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// A Match describes a message. From is nil if a receive ended without one.
type Match struct {
	From *Peer
	Tag  uint64
	Size int
}

type receive struct {
	session.Op
	entry   entry
	Match   // From and Tag are guarded by Matcher.mu
	matcher *Matcher
	dst     rendezvous.Buffers
	offer   *offer // guarded by From's session
}

var receives = sync.Pool{New: func() any { return new(receive) }}

// Post starts a receive from peer, or from any if that is nil. Bits that are
// clear in mask match anything. dst is in use until the Op is complete.
func (m *Matcher) Post(peer *Peer, tag, mask uint64, dst rendezvous.Buffers) *session.Op {
	r := receives.Get().(*receive)
	r.matcher, r.dst = m, dst
	r.entry.pattern, r.entry.receive = pattern{peer, tag & mask, mask}, r
	s, awaits := m.pollFor(peer)
	r.Begin(s, r, awaits)

	m.mu.Lock()
	e := m.findMessageLocked(r.entry.pattern)
	if e == nil {
		if err := m.endedLocked(peer); err != nil {
			r.Complete(err)
		} else {
			m.postLocked(&r.entry)
		}
		m.mu.Unlock()
		return &r.Op
	}
	m.dequeueLocked(e.message)
	m.matchedLocked(r, e.pattern)
	m.mu.Unlock()
	r.take(e.message)
	return &r.Op
}

// pollFor returns the session that a caller should poll while it waits for peer, and what to call that wait.
func (m *Matcher) pollFor(peer *Peer) (*session.Session, string) {
	if peer != nil {
		return peer.session, "a tagged message"
	}
	if recent := m.recent.Load(); recent != nil {
		return recent.session, ""
	}
	return nil, ""
}

func (m *Matcher) matchedLocked(r *receive, message pattern) {
	r.From, r.Tag = message.peer, message.tag
	if r.entry.peer == nil && message.peer.ended == nil && m.recent.Load() != message.peer {
		m.recent.Store(message.peer)
	}
}

// take completes the receive with a message that was waiting.
func (r *receive) take(msg *message) {
	s := r.From.session
	if msg.offer == nil {
		r.fill(msg.payload())
	}
	s.Lock()
	if msg.offer == nil {
		s.ReleaseLocked(wire.Tag, msg.size)
	} else {
		msg.offer.pullLocked(r)
	}
	s.Unlock()
	msg.recycle()
}

func (r *receive) fill(payload []byte) {
	if r.Size = len(payload); r.Size > r.dst.Len() {
		r.Complete(fault.ShortBuffer(r.Size, r.dst.Len()))
		return
	}
	r.dst.Fill(payload)
	r.Complete(nil)
}

// Cancel implements session.Owner.
func (r *receive) Cancel(cause error) {
	m := r.matcher
	m.mu.Lock()
	from := r.From
	if r.entry.order != 0 {
		m.unpostLocked(&r.entry)
		r.Complete(cause)
	}
	m.mu.Unlock()
	if from == nil {
		return
	}
	// Whoever matched it holds this lock until it is complete or has its offer.
	from.session.Lock()
	defer from.session.Unlock()
	if r.offer != nil {
		r.offer.declineLocked(wire.Declined, cause)
	}
}

// Recycle implements session.Owner.
func (r *receive) Recycle() {
	r.Match, r.entry.pattern, r.matcher, r.dst = Match{}, pattern{}, nil, rendezvous.Buffers{}
	r.Clear()
	receives.Put(r)
}

// MatchOf returns what a complete Op received, which is nothing unless it came from Post.
func MatchOf(op *session.Op) Match {
	if r, ok := op.Owner.(*receive); ok {
		return r.Match
	}
	return Match{}
}

// Peek describes the message that a receive would take now, if there is one.
// The error says that there is none and that none can come.
func (m *Matcher) Peek(peer *Peer, tag, mask uint64) (Match, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.findMessageLocked(pattern{peer, tag & mask, mask}); e != nil {
		return Match{e.peer, e.tag, e.message.size}, nil
	}
	return Match{}, m.endedLocked(peer)
}

// Probe is Peek that waits for a message.
func (m *Matcher) Probe(ctx context.Context, peer *Peer, tag, mask uint64) (Match, error) {
	for {
		ticket := m.arrived.Ticket()
		if match, err := m.Peek(peer, tag, mask); match.From != nil || err != nil {
			return match, err
		}
		s, awaits := m.pollFor(peer)
		if err := s.Wait(ctx, awaits, ticket); err != nil {
			return Match{}, err
		}
	}
}
