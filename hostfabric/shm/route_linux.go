package shm

import (
	"slices"
	"time"
)

const (
	// minStreamed is the least body for which streaming stores pay for their fence.
	minStreamed = 4 << 10
	// Once in routeLaps laps of the ring, both ways are timed for timedLaps,
	// with settleLaps between for the caches to change.
	routeLaps  = 256
	timedLaps  = 3
	settleLaps = 2
	firstTrial = 16
)

// A route is the way by which large bodies reach the consumer. Between cores that
// share a cache, ordinary stores are twice as fast as streaming stores to memory.
// Between cores that do not, they are half as fast. A guest cannot see which it has,
// and its host may move it at any time, so it measures.
type route struct {
	pastCaches bool
	laps       int
	since      time.Duration
	// latest holds the times of the last laps, and usual their median by the way that was in use.
	latest [timedLaps]time.Duration
	usual  time.Duration
}

// lapped is called at the end of each lap.
func (r *route) lapped(now time.Duration) {
	r.laps = (r.laps + 1) % routeLaps
	r.latest[r.laps%timedLaps], r.since = now-r.since, now
	switch r.laps - firstTrial {
	case timedLaps:
		r.usual, r.pastCaches = r.median(), !r.pastCaches
	case 2*timedLaps + settleLaps:
		cached, streamed := r.median(), r.usual
		if r.pastCaches {
			cached, streamed = streamed, cached
		}
		// Without a clear gain the caches are better: the reader finds the data there.
		r.pastCaches = streamed+streamed/4 < cached
	}
}

// median passes over a lap in which either side lost its core.
func (r *route) median() time.Duration {
	sorted := r.latest
	slices.Sort(sorted[:])
	return sorted[timedLaps/2]
}
