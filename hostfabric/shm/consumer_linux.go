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
	maxSkips = 8
)

type consumer struct {
	ring
	head     uint64 // the next record
	released uint64 // as last published
}

func (c *consumer) empty() bool { return c.mark(c.head).Load() == 0 }

// take fills arrivals with frames that lie side by side.
func (c *consumer) take(arrivals []hostfabric.Arrival) (n int, err error) {
	r := c.ring
	head, length := c.head, r.mark(c.head).Load()
	if length >= skipFlag {
		if length, err = c.skip(length); err != nil {
			return 0, err
		}
		head = c.head
	}
	size, end := recordSize(length), head+batchBytes
	for length != 0 {
		start := head%ringSize + markSize
		if length > ringSize-start {
			if n == 0 && length < skipFlag {
				err = errBadRecord
			}
			break
		}
		arrivals[n].Data, arrivals[n].Rest = r.data[start:start+length:start+length], 0
		head += size
		if n++; n == len(arrivals) || head >= end || head%ringSize == 0 {
			break
		}
		// As a branch, this lets the processor run ahead through records of one size.
		if next := r.mark(head).Load(); next != length {
			length, size = next, recordSize(next)
		}
	}
	c.head = head
	return n, err
}

var errBadRecord = fault.Violation("a record in the shared ring is out of bounds")

// skip follows skip marks, and returns the mark behind them.
func (c *consumer) skip(mark uint64) (uint64, error) {
	for i := 0; i < maxSkips && mark >= skipFlag; i++ {
		distance := mark - skipFlag
		if distance == 0 || distance > ringSize || distance%recordAlign != 0 {
			return 0, errBadRecord
		}
		c.head += distance
		mark = c.mark(c.head).Load()
	}
	if mark >= skipFlag {
		return 0, errBadRecord
	}
	return mark, nil
}

// release gives up all that was taken, and reports whether the producer must be woken.
func (c *consumer) release() bool {
	c.released = c.head
	c.control.released.Store(c.head)
	return claim(&c.control.producerAsleep)
}

// hold keeps the producer off some frames that were taken together, whatever is released.
func (c *consumer) hold(run []hostfabric.Arrival) {
	start, last := c.offsetOf(run[0].Data), run[len(run)-1].Data
	c.control.hole.Store(start<<32 | (c.offsetOf(last) + recordSize(uint64(len(last))) - start))
}

// sleep asks for the doorbell, and returns false if a record is waiting.
func (c *consumer) sleep() bool {
	c.control.consumerAsleep.Store(1)
	return c.empty()
}
