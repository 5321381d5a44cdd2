package shm

import (
	"slices"
	"time"
)

const (
	// minStreamed is the least body for which streaming stores can pay for their fence.
	minStreamed = 768
	// A trial times the two ways in turn, for trialStretches stretches of the ring each.
	stretch        = 256 << 10
	trialStretches = 3
	// Trials are at least restBytes and restTime apart, and so cost a few percent.
	restBytes = 16 << 20
	restTime  = 12 * time.Millisecond
	// Streaming takes the ring out of the caches, which alone makes ordinary stores seem up to
	// coldFactor times as slow. After such a result they get a lap to bring it back before the next trial.
	coldFactor = 6
	// The first waits until the ring has its pages.
	firstTrial = 2 << 20
)

// A route is the way by which large bodies reach the consumer. Between cores that share
// a cache, ordinary stores are two or three times as fast as streaming stores to memory.
// Between cores that do not, they are two to eight times as slow. A guest cannot see which
// it has, and its host may move it at any time, so it measures.
type route struct {
	pastCaches bool
	// next is the count of bytes written at which reach is to be called.
	next uint64
	// The stretch or the rest that is under way began at this count and time.
	from  uint64
	since time.Duration
	// left counts the stretches that a trial has yet to end.
	left             int
	cached, streamed costs
}

// costs are the times that a way took for a stretch.
type costs [trialStretches]time.Duration

// least passes over the stretches in which the producer had nothing to write, no room or no core.
func (c *costs) least() time.Duration { return slices.Min(c[:]) }

// reach moves on to the next stretch or rest.
func (r *route) reach(written uint64, now time.Duration) {
	switch {
	case r.left > 0:
		r.endStretch((now - r.since) * (stretch >> 10) / time.Duration((written-r.from)>>10))
	case r.from != 0 && now-r.since < restTime:
		r.next = written + restBytes/4
		return
	case r.pastCaches && r.cached.least() < coldFactor*r.streamed.least():
		r.pastCaches, r.next = false, written+ringSize
		return
	default:
		r.left = 2 * trialStretches
	}
	r.from, r.since, r.next = written, now, written+stretch
	if r.left == 0 {
		r.next = written + restBytes
	}
}

func (r *route) endStretch(cost time.Duration) {
	if r.left--; r.pastCaches {
		r.streamed[r.left/2] = cost
	} else {
		r.cached[r.left/2] = cost
	}
	r.pastCaches = !r.pastCaches
	if r.left == 0 {
		// Without a clear gain the caches are better: the reader finds the data there.
		streamed := r.streamed.least()
		r.pastCaches = streamed+streamed/2 < r.cached.least()
	}
}
