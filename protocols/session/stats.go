package session

import (
	"math/bits"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// A histogram counts payloads by the number of bits in their length.
type histogram = [32]uint64

func bucket(size int) int {
	if uint(size) < uint(len(smallBuckets)) {
		return int(smallBuckets[size]) % len(histogram{})
	}
	return min(bits.Len(uint(size)), len(histogram{})-1)
}

// smallBuckets spares a small send the counting of bits, which is slow on AMD processors.
var smallBuckets = func() (buckets [256]uint8) {
	for size := range buckets {
		buckets[size] = uint8(bits.Len(uint(size)))
	}
	return buckets
}()

// CountPayloads records n payloads that did not each go as one eager frame.
func (s *Session) CountPayloads(size, n int) { s.otherSizes[bucket(size)].Add(uint64(n)) }

// Stats are a session's counters and levels.
type Stats struct {
	// Ordered names the ordered lane, if there is one.
	Ordered     string
	LaneChanges uint64
	Sizes       histogram
	// Replay is the bytes now kept for replay, and Queued those that wait for credit.
	Replay, Queued int
	// Held is the credit that received frames now hold, out of Window.
	Held, Window [wire.Classes]int
}

// Stats returns the session's counters.
func (s *Session) Stats() Stats {
	s.Lock()
	defer s.Unlock()
	tx := &s.tx
	tx.mu.Lock()
	defer tx.mu.Unlock()
	stats := Stats{LaneChanges: tx.laneChanges, Sizes: tx.sizes, Replay: tx.kept()}
	if tx.ordered != nil {
		stats.Ordered = tx.ordered.name
	}
	for i := range stats.Sizes {
		stats.Sizes[i] += s.otherSizes[i].Load()
	}
	for class := wire.Control + 1; class < wire.Classes; class++ {
		w := &s.rx.credit[class]
		stats.Held[class], stats.Window[class] = int(w.received-w.released), int(w.size)
		stats.Queued += tx.credit[class].queue.Size()
	}
	return stats
}

// Counts are the part of a session's figures that is cheap enough to read from thousands.
type Counts struct {
	// Sent and Received count sequenced frames, each once however often it was replayed.
	Sent, Received uint64
	PayloadsSent   uint64
	LaneChanges    uint64
}

// Counts returns what the session has carried.
func (s *Session) Counts() Counts {
	s.Lock()
	defer s.Unlock()
	tx := &s.tx
	tx.mu.Lock()
	defer tx.mu.Unlock()
	counts := Counts{Sent: tx.next, Received: s.rx.accepted, LaneChanges: tx.laneChanges}
	for i, n := range &tx.sizes {
		counts.PayloadsSent += n + s.otherSizes[i].Load()
	}
	return counts
}

// OrderedName names the lane that carries, or last carried, the ordered frames.
func (s *Session) OrderedName() string {
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	return s.tx.lastOrdered
}

// LaneStats describe one lane.
type LaneStats struct {
	hostfabric.Info
	Usable         bool
	RoundTrip      time.Duration
	Sent, Received uint64
}

// Stats returns the lane's counters, which stay readable after it has failed.
func (l *Lane) Stats() LaneStats {
	s := l.session
	s.Lock()
	defer s.Unlock()
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	return LaneStats{Info: l.info, Usable: l.usable, RoundTrip: l.roundTrip, Sent: l.sent + l.inPlace.Load(), Received: l.received}
}

// HasOrderedLane reports whether sequenced frames have a lane to go on.
func (s *Session) HasOrderedLane() bool {
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	return s.tx.ordered != nil
}
