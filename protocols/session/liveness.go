package session

import (
	"fmt"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// liveness is what is known of one lane. Times are sums of ticks, not clock
// readings, so that a pause of this process is not held against the peer.
type liveness struct {
	// usable says that a round trip has succeeded and the lane has not failed since.
	usable bool
	// spoke says that something has arrived since the last tick.
	spoke bool
	// silence is the time since then, and ignored how much of it a ping has been out.
	silence, ignored time.Duration
	pinged           bool
	roundTrip        time.Duration
}

type health struct {
	// traffic is the byte count at the last tick.
	traffic  uint64
	laneless time.Duration
	// lastFailure is only text: a lane's io.EOF must not pass for the end of a stream.
	lastFailure string
}

// Tick probes the lanes, fails the silent ones, and ends a session that has had
// none for too long.
func (s *Session) Tick(elapsed time.Duration) {
	s.Lock()
	defer s.Unlock()
	if s.cause != nil {
		return
	}
	s.tx.mu.Lock()
	active, unacked := s.movedLocked(&s.health.traffic), !s.tx.sent.Empty() || !s.tx.unsent.Empty()
	s.tx.mu.Unlock()
	if s.owesReportLocked() {
		s.reportLocked()
	}
	inUse := active || unacked || s.waits.any()
	// A local lane reports the peer's death by itself, so an idle session with one needs no probes.
	watched := slices.ContainsFunc(s.lanes, func(lane *Lane) bool { return lane.info.Local })
	for i := len(s.lanes) - 1; i >= 0; i-- {
		s.checkLaneLocked(s.lanes[i], elapsed, inUse, watched)
	}
	s.relieveAllLocked()
	if s.bestLaneLocked(nil) != nil {
		s.health.laneless = 0
	} else if s.health.laneless += elapsed; s.health.laneless >= s.config.Expiry {
		cause := fmt.Errorf("%w: no lane has worked for %v", fault.ErrPeerLost, s.config.Expiry)
		if s.health.lastFailure != "" {
			cause = fmt.Errorf("%w; the last failure was %s", cause, s.health.lastFailure)
		}
		s.endLocked(cause, true)
	}
}

// Moved reports whether there has been traffic since the last call with this mark.
func (s *Session) Moved(mark *uint64) bool {
	s.Lock()
	defer s.Unlock()
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	return s.movedLocked(mark)
}

// movedLocked needs both locks.
func (s *Session) movedLocked(mark *uint64) bool {
	before := *mark
	*mark = 0
	for _, lane := range s.lanes {
		*mark += lane.sent + lane.received + lane.inPlace.Load()
	}
	return *mark != before
}

// checkLaneLocked probes a lane at every tick while the session is in use, and seldom otherwise.
func (s *Session) checkLaneLocked(lane *Lane, elapsed time.Duration, inUse, watched bool) {
	if lane.silence += elapsed; lane.spoke {
		lane.spoke, lane.pinged, lane.silence, lane.ignored = false, false, 0, 0
	}
	switch {
	case lane.info.Unusable != "":
	case lane.pinged:
		if lane.ignored += elapsed; lane.ignored >= s.config.LaneTimeout && !lane.info.Local {
			s.failLocked(lane, fmt.Errorf("no answer for %v", s.config.LaneTimeout))
		}
	case inUse || !lane.usable || lane.silence >= s.config.LaneTimeout && !watched:
		s.pingLocked(lane)
	}
}

func (s *Session) pingLocked(lane *Lane) {
	lane.pinged = true
	s.answerLocked(lane, &lane.pingDue, uint64(cpu.Now()))
}

// answerLocked sends one of a lane's own frames, now or when there is room. A later arg replaces an earlier.
func (s *Session) answerLocked(lane *Lane, due *uint64, arg uint64) {
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	*due = arg
	s.postProbesLocked(lane)
}

func (s *Session) postProbesLocked(lane *Lane) {
	post := func(kind wire.Kind, due *uint64) {
		if *due != 0 && s.postLocked(lane, s.tx.compose(wire.Header{Kind: kind, Arg: *due}, nil), nil) {
			*due = 0
		}
	}
	post(wire.StripesLanded, &lane.landedDue)
	post(wire.Pong, &lane.pongDue)
	post(wire.Ping, &lane.pingDue)
}

func (s *Session) onPongLocked(lane *Lane, stamp uint64) {
	sample := min(max(cpu.Now()-time.Duration(stamp), 0), time.Minute)
	if lane.usable {
		lane.roundTrip += (sample - lane.roundTrip) / 4
	} else if lane.info.Unusable == "" {
		lane.usable, lane.roundTrip = true, sample
		close(lane.proven)
	}
}
