package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
)

// A socket takes megabytes however slow its link is, so "room on the lane" cannot
// steer a striped transfer. Striped chunks are therefore acknowledged, lane by
// lane. A lane gets no more than it can deliver in a few milliseconds, and what
// it is late with is sent again on one that has caught up.
const (
	minRailWindow = 16 << 10
	maxRailWindow = 64 << 20
	// queueTarget is how long a chunk may wait on a lane, beyond twice the least that any has taken.
	queueTarget = 5 * time.Millisecond
	// lateness is how far a chunk must fall behind before it is doubled while other work waits.
	lateness = 20 * time.Millisecond
)

// A rail is a lane as a carrier of striped chunks. Session.mu guards it.
type rail struct {
	out         fifo.Queue[*stripe]
	outBytes    int
	acked       uint64
	window      int
	delay, best time.Duration
	// late says that its chunks have been sent again. It gets no more until it answers.
	late bool
	// landed counts the peer's striped chunks that have come whole.
	landed uint64
}

type stripe struct {
	transfer, offset uint64
	length           int
	at               time.Duration
	doubled          bool
	pin
}

// allowance returns how large a chunk the rail may take now.
func (r *rail) allowance() int {
	r.window = max(r.window, minRailWindow)
	if r.late || r.outBytes >= r.window {
		return 0
	}
	return r.window / 4
}

func (r *rail) posted(transfer, offset uint64, length int) *stripe {
	chunk := &stripe{transfer: transfer, offset: offset, length: length, at: cpu.Now()}
	r.out.Push(chunk)
	r.outBytes += length
	return chunk
}

// stripe offers a chunk to the rule's lanes in turn. One that is behind loses its
// turn, so that the weights hold while all keep up and none waits for the slowest.
func (r *rule) stripe(try func(lane *Lane) int) int {
	slices.SortFunc(r.shares, func(a, b share) int { return cmp.Compare(a.turn, b.turn) })
	for i := range r.shares {
		part := &r.shares[i]
		if n := try(part.lane); n > 0 {
			for passed := range r.shares[:i] {
				r.shares[passed].turn = part.turn
			}
			part.turn += float64(n) / part.weight
			return n
		}
	}
	return 0
}

func (s *Session) stripeLandedLocked(lane *Lane) {
	lane.rail.landed++
	s.answerLocked(lane, &lane.landedDue, lane.rail.landed)
}

func (s *Session) onStripesLandedLocked(lane *Lane, count uint64) error {
	r, now := &lane.rail, cpu.Now()
	if count > r.acked+uint64(r.out.Len()) {
		return fault.Violation("the peer acknowledged chunks that were never sent")
	}
	for ; r.acked < count; r.acked++ {
		chunk := r.out.Pop()
		chunk.unpin()
		r.delay = now - chunk.at
		r.best = min(cmp.Or(r.best, r.delay), r.delay)
		if r.delay > 2*r.best+queueTarget {
			r.window -= chunk.length / 2
		} else if r.outBytes >= r.window/2 {
			r.window = min(r.window+chunk.length, maxRailWindow)
		}
		r.outBytes -= chunk.length
	}
	r.late = r.late && r.out.Len() > 0
	s.relieveLocked(lane, now)
	return nil
}

// relieveLocked sends again what other lanes have held for much longer than helper needs.
func (s *Session) relieveLocked(helper *Lane, now time.Duration) {
	limit := 2 * helper.rail.delay
	if helper.rail.out.Len() > 0 || s.bulk.Pending() {
		limit = 2*limit + lateness
	}
	for _, lane := range s.lanes {
		r := &lane.rail
		if lane == helper || r.late || r.out.Len() == 0 || now-r.out.At(0).at <= limit {
			continue
		}
		r.late = true
		for i := range r.out.Len() {
			if chunk := r.out.At(i); !chunk.doubled {
				chunk.doubled = true
				s.bulk.Again(chunk.transfer, chunk.offset, chunk.length)
			}
		}
	}
}

// relieveAllLocked covers the lane that falls silent when the others have nothing more to acknowledge.
func (s *Session) relieveAllLocked() {
	for _, lane := range s.lanes {
		if lane.rail.acked > 0 && lane.rail.out.Len() == 0 {
			s.relieveLocked(lane, cpu.Now()-lateness)
		}
	}
	s.unstickLocked()
}
