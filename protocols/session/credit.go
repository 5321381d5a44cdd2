package session

import (
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

const (
	// ackEvery is how many bytes are taken between acknowledgements.
	ackEvery = 256 << 10
	// A window that carries traffic grows to flowWindow, which keeps a lane busy.
	flowWindow = 2 << 20
)

// holdWindow is how far a window grows while its frames wait for the user.
var holdWindow = [wire.Classes]uint64{wire.Tags: 64 << 20, wire.TagOffers: 64 << 20, wire.Calls: 8 << 20}

// A window is the receiver's view of one class's credit. The counters only grow.
type window struct {
	size uint64
	// The peer may spend up to limit. It has spent received, of which released is free again.
	limit, received, released uint64
	// Until received passes calmUpTo there is nothing to check.
	calmUpTo uint64
}

// fresh is the credit that the peer has not been told of.
func (w *window) fresh() uint64 { return w.released + w.size - w.limit }

// reviewLocked checks a window that has passed calmUpTo, and grows it if the user is holding much of it.
func (s *Session) reviewLocked(class wire.Class) error {
	w := &s.rx.credit[class]
	if w.received > w.limit {
		return fault.Violation("the peer sent more than its credit")
	}
	if w.received-w.released > w.size/2 && s.growLocked(w, holdWindow[class]) {
		s.reportLocked()
	}
	w.calmUpTo = min(w.limit, w.released+w.size/2)
	return nil
}

// ReleaseLocked returns the credit of a frame that its protocol no longer holds.
func (s *Session) ReleaseLocked(kind wire.Kind, bodyLength int) {
	s.releaseLocked(wire.Traits[kind].Class, kind.Cost(bodyLength))
}

func (s *Session) releaseLocked(class wire.Class, cost uint64) {
	w := &s.rx.credit[class]
	w.released += cost
	if fresh := w.fresh(); (fresh >= w.size/4 || fresh >= w.limit-w.received) && !s.rx.withheld {
		// Windows never shrink, so speed alone must not use up what waiting frames may need.
		if w.size < flowWindow && s.config.Credit.Used() < s.config.Credit.Limit()/2 {
			s.growLocked(w, flowWindow)
		}
		s.reportLocked()
	}
}

func (s *Session) growLocked(w *window, most uint64) bool {
	if w.size >= most || s.cause != nil || !s.config.Credit.Take(int(w.size), nil) {
		return false
	}
	w.size *= 2
	return true
}

// reportLocked sends a Status.
func (s *Session) reportLocked() {
	rx, tx := &s.rx, &s.tx
	tx.mu.Lock()
	defer tx.mu.Unlock()
	// Answers need no credit, so a peer that asks and does not read gets no more to ask with.
	rx.withheld = tx.kept() > 2*s.config.Replay
	wire.Header{Kind: wire.Status, Position: rx.accepted}.Put(tx.status[:])
	limits := tx.status[:wire.HeaderSize]
	for class := range rx.credit {
		w := &rx.credit[class]
		if !rx.withheld {
			w.limit += w.fresh()
		}
		limits = wire.AppendWords(limits, w.limit)
	}
	tx.statusDue = true
	s.pumpLocked(true)
}

// owesReportLocked reports whether a Status would tell the peer anything.
func (s *Session) owesReportLocked() bool {
	owes := s.rx.accepted != wire.ParseHeader(s.tx.status[:]).Position
	for class := range s.rx.credit {
		owes = owes || s.rx.credit[class].fresh() != 0
	}
	return owes
}

func (s *Session) returnCreditLocked() {
	for class := range s.rx.credit {
		s.config.Credit.Give(int(s.rx.credit[class].size - wire.InitialCredit))
	}
}
