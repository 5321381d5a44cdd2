package session

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// A Lane is one connection of a session, from Attach until it fails.
type Lane struct {
	session *Session
	// id is the dialler's number for it, the same on both sides.
	id       uint64
	name     string
	driver   hostfabric.Lane
	retainer hostfabric.Retainer
	sharer   hostfabric.Sharer
	mover    hostfabric.Mover
	disarmer hostfabric.Disarmer
	info     hostfabric.Info

	proven, done chan struct{}
	cause        error
	closed       bool // written under both locks
	woken        atomic.Bool
	sendFailure  atomic.Pointer[error]
	// inPlace counts the bytes that needed no frame, since both sides map them or a card wrote them.
	inPlace atomic.Uint64

	// Guarded by Session.mu.
	arrivals    *arrivals
	next, count int
	// lent is the arrivals that a handler is using, if any.
	lent  *Run
	chunk incomingChunk
	// armed says that the driver will call Wake, so the lane need not be polled.
	armed bool
	// behind says that the last batch was full.
	behind            bool
	resting, patience int
	// acked is what received was at the last acknowledgement for its sake.
	received, acked uint64
	rail            rail
	// moves are the last of those started, which have yet to end. unreadChunks counts the pinned chunks among them.
	moves        fifo.Queue[move]
	started      uint64
	unreadChunks int
	noPinsUntil  time.Duration
	liveness

	// Guarded by sender.mu.
	full                        bool
	pingDue, pongDue, landedDue uint64
	sent                        uint64
}

type arrivals [128]hostfabric.Arrival

// NewLane prepares a lane, so that its Wake can be given to a driver.
func (s *Session) NewLane(id uint64, name string) *Lane {
	return &Lane{session: s, id: id, name: name, arrivals: new(arrivals), proven: make(chan struct{}), done: make(chan struct{})}
}

// Wake is the driver's way to say that the lane needs attention.
func (l *Lane) Wake() {
	l.woken.Store(true)
	l.session.task.Wake()
}

// Proven is closed once a round trip has succeeded on the lane.
func (l *Lane) Proven() <-chan struct{} { return l.proven }

// Done is closed once the lane has failed or the session has ended.
func (l *Lane) Done() <-chan struct{} { return l.done }

// Err says why, after Done.
func (l *Lane) Err() error { return l.cause }

// Fail closes the lane as if it had broken.
func (l *Lane) Fail(cause error) {
	l.session.Lock()
	defer l.session.Unlock()
	l.session.failLocked(l, cause)
}

// Attach gives the lane its driver, which the session then owns, and probes it.
func (l *Lane) Attach(driver hostfabric.Lane) {
	s := l.session
	s.Lock()
	defer s.Unlock()
	l.driver, l.info = driver, driver.Info()
	l.sharer, _ = driver.(hostfabric.Sharer)
	l.mover, _ = driver.(hostfabric.Mover)
	l.disarmer, _ = driver.(hostfabric.Disarmer)
	l.retainer, _ = driver.(hostfabric.Retainer)
	s.tx.mu.Lock()
	s.lanes = append(s.lanes, l)
	if s.cause != nil {
		s.closeLaneLocked(l, s.cause)
	}
	s.tx.mu.Unlock()
	if s.cause == nil && l.info.Unusable == "" {
		s.pingLocked(l)
	}
	l.Wake()
}

func (s *Session) usableLaneLocked(name string) *Lane {
	for _, lane := range s.lanes {
		if lane.name == name && lane.usable {
			return lane
		}
	}
	return nil
}

// failLocked removes a lane, and moves its traffic at once to the best that is
// left. The policy has its say afterwards.
func (s *Session) failLocked(lane *Lane, cause error) {
	if lane.closed {
		return
	}
	if errors.Is(cause, fault.ErrProtocol) {
		s.violatedLocked(lane, cause)
		return
	}
	if errors.Is(cause, hostfabric.ErrPeerExited) && s.rx.farewell == nil {
		s.rx.farewell = fmt.Errorf("%w: %w", fault.ErrPeerLost, cause)
	}
	s.health.lastFailure = lane.name + ": " + cause.Error()
	s.tx.mu.Lock()
	if lane == s.tx.ordered {
		s.switchLocked(s.bestLaneLocked(lane))
	}
	orphans := s.closeLaneLocked(lane, cause)
	s.tx.mu.Unlock()
	// The peer must stop using the lane before it hears which chunks and moves are missing.
	s.ControlLocked(wire.LaneDown, lane.id, nil, nil)
	for _, by := range orphans {
		by.MovedLocked(false)
	}
	s.bulk.LaneLost()
	s.unstickLocked()
	s.task.Wake()
}

// violatedLocked ends the session for something that came on a lane.
func (s *Session) violatedLocked(lane *Lane, cause error) {
	s.endLocked(fmt.Errorf("on lane %s: %w", lane.name, cause), true)
}

func (s *Session) bestLaneLocked(except *Lane) (best *Lane) {
	for _, lane := range s.lanes {
		if lane != except && lane.usable && (best == nil || lane.info.Latency < best.info.Latency) {
			best = lane
		}
	}
	return best
}

// closeLaneLocked needs both locks. It returns those whose moves it has cut short.
func (s *Session) closeLaneLocked(lane *Lane, cause error) []Initiator {
	s.keepLentLocked(lane)
	_ = lane.driver.Close() // Nothing more can be done for it.
	lane.closed, lane.usable, lane.cause = true, false, cause
	lane.next, lane.count = 0, 0
	clear(lane.arrivals[:])
	s.lanes = slices.DeleteFunc(s.lanes, func(other *Lane) bool { return other == lane })
	if s.rx.current == lane {
		s.rx.current = nil
	}
	close(lane.done)
	return lane.unpinAll()
}

var errDownAtPeer = errors.New("the peer reported the lane down")

// control is a Session as the receiver of its own sequenced frames.
type control Session

func (c *control) Receive(kind wire.Kind, arg uint64, body []byte) error {
	s := (*Session)(c)
	switch kind {
	case wire.LaneDown:
		if i := slices.IndexFunc(s.lanes, func(lane *Lane) bool { return lane.id == arg }); i >= 0 {
			s.failLocked(s.lanes[i], errDownAtPeer)
		}
	case wire.Flush:
		if w := &s.rx.credit[wire.Tags]; w.fresh() > 0 {
			s.reportLocked()
		}
		s.ControlLocked(wire.Flushed, arg, nil, nil)
		s.ReleaseLocked(kind, len(body))
	default:
		s.onFlushedLocked(arg)
	}
	return nil
}

func (c *control) End(error) { c.flushes.answer.Fire() }
