package shm

import (
	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/fault"
)

const (
	// releaseStep spares a busy consumer from writing, at every batch, a line
	// that a waiting producer keeps reading.
	releaseStep = 8 << 10
	// A batch ends at batchBytes, so that large records are released one by one.
	batchBytes = 16 << 10
	// A correct producer skips at most the hole, the end and the hole again in a row.
	maxSkips = 4
)

type consumer struct {
	ring
	head     uint64 // the next record
	released uint64 // as last published
}

// next returns the next frame, or nil.
func (c *consumer) next() ([]byte, error) {
	for range maxSkips {
		mark := c.mark(c.head).Load()
		if mark == 0 {
			return nil, nil
		}
		if start := c.head%ringSize + markSize; mark <= ringSize-start {
			c.head += recordSize(mark)
			return c.data[start : start+mark : start+mark], nil
		}
		distance := mark ^ skipFlag
		if distance == 0 || distance > ringSize || distance%recordAlign != 0 {
			return nil, fault.Violation("a record in the shared ring is out of bounds")
		}
		c.head += distance
	}
	return nil, nil
}

func (c *consumer) take(arrivals []hostfabric.Arrival) (int, error) {
	n := 0
	for bytes := 0; n < len(arrivals) && bytes < batchBytes; n++ {
		frame, err := c.next()
		if frame == nil {
			if n > 0 {
				break // An error will come again.
			}
			return 0, err
		}
		arrivals[n] = hostfabric.Arrival{Data: frame}
		bytes += len(frame)
	}
	return n, nil
}

// release gives up all that was taken, and reports whether the producer must be woken.
func (c *consumer) release() bool {
	c.released = c.head
	c.control.released.Store(c.head)
	return claim(&c.control.producerAsleep)
}

// hold keeps the producer off one taken frame, whatever is released.
func (c *consumer) hold(frame []byte) {
	c.control.hole.Store(c.offsetOf(frame)<<32 | recordSize(uint64(len(frame))))
}

// sleep asks for the doorbell, and returns false if a record is waiting.
func (c *consumer) sleep() bool {
	c.control.consumerAsleep.Store(1)
	return c.mark(c.head).Load() == 0
}
