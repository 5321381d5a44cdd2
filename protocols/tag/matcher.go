// Package tag matches tagged messages with receives. A message goes to the oldest
// receive that it matches, and a receive takes the oldest message.
//
// One Matcher serves all of a node's sessions, so that a receive can take from
// any. Lock order: a session's lock, then Matcher.mu.
package tag

import (
	"math"
	"net"
	"sync"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/internal/budget"
	"github.com/wasmlane/wasmlane/internal/progress"
)

// A Matcher holds one node's posted receives and unexpected messages.
type Matcher struct {
	// recent is the peer that a receive from any peer had best poll.
	recent atomic.Pointer[Peer]
	// arrived fires for probes, when a message is queued or a peer has gone.
	arrived progress.Signal
	// anyPeer counts the posted receives from any peer. It changes under mu.
	anyPeer atomic.Int32

	mu                 sync.Mutex
	closed             bool
	posted, unexpected queue
	// shapes lists the kinds of posted receive, each of which costs an arrival one look-up.
	shapes []shape
	// ofClosed holds the messages whose senders closed their endpoints, and ofLost those whose sessions ended otherwise.
	ofClosed, ofLost orphanage
	// toDiscard holds those of sessions that this side closed, for the moment until Discard. They push out no others.
	toDiscard orphanage
}

type shape struct {
	mask    uint64
	anyPeer bool
	count   int
}

// NewMatcher returns a matcher for the sessions that share credit.
func NewMatcher(credit *budget.Budget) *Matcher {
	// Each session's first window comes on top of the budget, for which a quarter more leaves room.
	quarter := credit.Limit() / 4
	return &Matcher{
		ofClosed:  orphanage{limit: min(credit.Limit(), math.MaxInt-quarter) + quarter, credit: credit},
		ofLost:    orphanage{limit: quarter},
		toDiscard: orphanage{limit: math.MaxInt},
	}
}

func (m *Matcher) postLocked(e *entry) {
	m.posted.push(e)
	m.countShapeLocked(e, 1)
}

func (m *Matcher) unpostLocked(e *entry) {
	m.posted.remove(e)
	m.countShapeLocked(e, -1)
}

func (m *Matcher) countShapeLocked(e *entry, change int) {
	if e.peer == nil {
		m.anyPeer.Add(int32(change))
	} else {
		e.peer.entries.Add(int32(change))
	}
	for i := range m.shapes {
		if s := &m.shapes[i]; s.mask == e.mask && s.anyPeer == (e.peer == nil) {
			if s.count += change; s.count == 0 {
				last := len(m.shapes) - 1
				m.shapes[i], m.shapes = m.shapes[last], m.shapes[:last]
			}
			return
		}
	}
	m.shapes = append(m.shapes, shape{e.mask, e.peer == nil, change})
}

// findReceiveLocked returns the oldest posted receive that a message matches.
func (m *Matcher) findReceiveLocked(message pattern) (found *entry) {
	if head := m.posted.head(); head == nil || head.matches(message) {
		return head
	}
	for _, s := range m.shapes {
		key := pattern{message.peer, message.tag & s.mask, s.mask}
		if s.anyPeer {
			key.peer = nil
		}
		if e := m.posted.oldest(key, withPeer); e != nil && (found == nil || e.order < found.order) {
			found = e
		}
	}
	return found
}

// findMessageLocked returns the oldest unexpected message that a receive matches.
func (m *Matcher) findMessageLocked(want pattern) *entry {
	q := &m.unexpected
	switch head := q.head(); {
	case head == nil || want.matches(head.pattern):
		return head
	case want.mask == exact && want.peer != nil:
		return q.oldest(want, withPeer)
	case want.mask == exact:
		return q.oldest(want, withoutPeer)
	}
	for e := range q.all {
		if want.matches(e.pattern) {
			return e
		}
	}
	return nil
}

// endedLocked returns why no more messages will come from peer, which is nil for any.
func (m *Matcher) endedLocked(peer *Peer) error {
	switch {
	case peer != nil && peer.ended != nil:
		return peer.ended
	case m.closed:
		return net.ErrClosed
	}
	return nil
}

// failReceivesLocked ends the receives that were posted for peer.
func (m *Matcher) failReceivesLocked(peer *Peer, cause error) {
	for _, e := range m.posted.from(peer) {
		m.unpostLocked(e)
		e.receive.Complete(cause)
	}
	m.arrived.Fire()
}

func (q *queue) from(peer *Peer) (entries []*entry) {
	for e := range q.all {
		if e.peer == peer {
			entries = append(entries, e)
		}
	}
	return entries
}

// Close fails the receives from any peer. The sessions have ended before.
func (m *Matcher) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.failReceivesLocked(nil, net.ErrClosed)
}
