package shm

import (
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/fault"
)

const (
	// The producer claims a cache line prefetchAhead bytes, or prefetchRecords records, before
	// it writes there. For a record past maxPrefetched the processor's own prefetching serves.
	prefetchRecords = 4
	maxPrefetched   = 8 << 10
	prefetchAhead   = 1024
	prefetchSize    = 128
)

type producer struct {
	ring
	// tail is where the next record goes. Writes may go on up to limit unchecked.
	tail, limit uint64
	// cleared is a position whose mark is zero, unless the tail has passed it.
	cleared uint64
	// prefetched is the tail at which to prefetch again.
	prefetched uint64
	released   uint64 // as last read
	skipped    uint64 // the part of tail that holds no records
	active     uint64 // from smallRing to ringSize
	lapBegan   time.Duration
	now        func() time.Duration
	pages      pages
	route      route
	fence      atomic.Uint32
}

// put publishes one frame, or returns hostfabric.ErrFull.
func (p *producer) put(head, body []byte) error {
	length := uint64(len(head) + len(body))
	size := recordSize(length)
	for !p.begin(size) {
		if err := p.makeRoom(size + markSize); err != nil {
			return err
		}
	}
	p.fill(0, head, body)
	p.publish(length, size)
	p.prefetch(length)
	return nil
}

func (p *producer) fill(offset int, head, body []byte) {
	if len(head) > 0 {
		copy(p.place(offset, len(head)), head)
	}
	p.fillBody(offset+len(head), body)
}

func (p *producer) fillBody(offset int, body []byte) {
	if place := p.place(offset, len(body)); len(body) >= minStreamed && p.route.pastCaches {
		cpu.CopyPastCaches(place, body)
	} else {
		copy(place, body)
	}
}

// begin reports whether a record of this size fits at the tail, and then clears the mark behind it.
func (p *producer) begin(size uint64) bool {
	next := p.tail + size
	if next+markSize > p.limit {
		return false
	}
	if next != p.cleared {
		p.clearMark(next)
	}
	return true
}

// publish pairs with the consumer's load of the mark, after which it sees the frame and the cleared next mark.
func (p *producer) publish(length, size uint64) {
	cpu.Publish(p.mark(p.tail), length, &p.fence)
	p.tail += size
}

// clearAhead does begin's work for another record of this size, while nobody waits for it.
func (p *producer) clearAhead(size uint64) {
	if next := p.tail + size; next+markSize <= p.limit {
		p.clearMark(next)
		p.cleared = next
	}
}

// prefetch claims the lines that records of this size will soon need. Each is still in
// the consumer's cache from the last lap, and the fence in publish would wait for it.
func (p *producer) prefetch(length uint64) {
	if length >= maxPrefetched || length >= minStreamed && p.route.pastCaches {
		return
	}
	pairs := length/prefetchSize + 1
	if from := p.tail + max(prefetchAhead, prefetchRecords*length); from+pairs*prefetchSize < p.limit {
		p.prefetched = p.tail + prefetchSize
		cpu.PrefetchWrite(&p.data[from%ringSize], pairs)
	}
}

// makeRoom raises limit so that need bytes fit at the tail, jumping over the
// end of the ring and over the hole as it must.
func (p *producer) makeRoom(need uint64) error {
	if err := p.readReleased(); err != nil {
		return err
	}
	free := p.released + ringSize
	if p.active == ringSize {
		free = p.released + maxBacklog
	}
	// The consumer sets the hole before it releases past it.
	hole := p.control.hole.Load()
	holeOffset, holeSize := hole>>32, hole&(1<<32-1)
	if (holeOffset|holeSize)%recordAlign != 0 || holeOffset+holeSize >= p.active {
		return fault.Violation("the shared ring's hole is out of bounds")
	}
	for {
		lap := p.tail &^ (ringSize - 1)
		obstacle, beyond := lap+p.active, lap+ringSize
		inTheWay := holeSize != 0 && lap+holeOffset >= p.tail
		if inTheWay {
			// The held record's own mark is not part of the view, and can hold a skip.
			obstacle, beyond = lap+holeOffset+markSize, lap+holeOffset+holeSize
		}
		if !inTheWay && p.tail+need > obstacle {
			if err := p.grow(need, holeSize != 0); err != nil {
				return err
			}
			obstacle = lap + p.active
		}
		switch {
		case p.tail+need <= obstacle:
			if p.tail+need > free {
				return hostfabric.ErrFull
			}
			p.limit = min(free, obstacle, p.followRoute()+need)
			return nil
		case beyond+markSize > free:
			return hostfabric.ErrFull
		default:
			p.clearMark(beyond)
			p.mark(p.tail).Store(skipFlag | (beyond - p.tail))
			p.tail, p.skipped = beyond, p.skipped+beyond-p.tail
			if !inTheWay {
				p.lapBegan = p.now()
			}
		}
	}
}

// followRoute returns the position at which to call it again. A ring that has not grown is too idle to be timed.
func (p *producer) followRoute() uint64 {
	switch written := p.tail - p.skipped; {
	case p.active < usualRing:
		p.route.next = written + firstTrial
	case written >= p.route.next:
		p.route.reach(written, p.now())
	}
	return p.skipped + p.route.next
}

func (p *producer) readReleased() error {
	released := p.control.released.Load()
	if released < p.released || released > p.tail || released%recordAlign != 0 {
		return fault.Violation("the shared ring's cursor is out of bounds")
	}
	p.released = released
	return nil
}

// sleep asks for the doorbell, and returns false if room has come since put failed.
func (p *producer) sleep() bool {
	p.control.producerAsleep.Store(1)
	return p.control.released.Load() == p.released
}

// unread walks what the consumer has not released. A peer that has scribbled
// on the ring spoils only the frames that were meant for itself.
func (p *producer) unread(yield func(frame []byte)) {
	_ = p.readReleased() // The last good cursor serves.
	reader := consumer{ring: p.ring, head: p.released}
	for reader.head < p.tail {
		var one [1]hostfabric.Arrival
		if n, _ := reader.take(one[:]); n == 0 {
			return
		}
		yield(one[0].Data)
	}
}
