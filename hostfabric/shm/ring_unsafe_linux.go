package shm

import (
	"sync/atomic"
	"unsafe"
)

// A ring is a page of control words and then ringSize bytes of records.
//
// Positions count bytes for ever, and wrap into the data. A record starts on a
// recordAlign boundary with a 64-bit mark: zero while nothing is there, else
// the length of the frame that follows, or skipFlag and a distance to jump. The
// mark shares a cache line with a small frame, so one miss brings both. Before
// it publishes a record the producer zeroes the mark of the next.
const (
	controlSize = 4 << 10
	ringSize    = 4 << 20
	mappingSize = controlSize + ringSize
	markSize    = 8
	recordAlign = 32
	skipFlag    = 1 << 63
	cacheLine   = 2 * recordAlign
)

// control keeps words that different sides write on separate pairs of cache lines.
type control struct {
	// released is the position before which the consumer needs nothing, but for
	// the hole: a few records, as offset<<32 | size, that a slow reader still holds.
	released, hole atomic.Uint64
	_              [112]byte
	// A side sets its flag and then looks at the ring once more. The other changes
	// the ring and then looks at the flag. So one of them sees the other.
	consumerAsleep atomic.Uint32
	_              [124]byte
	producerAsleep atomic.Uint32
}

// A ring points into a page-aligned mapping, and is valid while that is.
type ring struct {
	control *control
	data    *[ringSize]byte
}

func ringIn(mapping []byte) ring {
	return ring{(*control)(unsafe.Pointer(&mapping[0])), (*[ringSize]byte)(mapping[controlSize:])}
}

func (r ring) mark(position uint64) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Add(unsafe.Pointer(r.data), position%ringSize&^(markSize-1)))
}

// place returns length bytes from offset in the next frame, as far as begin has found room.
func (p *producer) place(offset, length int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(p.mark(p.tail)), markSize+offset)), length)
}

// clearMark needs no ordering of its own: the store that publishes the record before it follows.
func (r ring) clearMark(position uint64) {
	*(*uint64)(unsafe.Pointer(r.mark(position))) = 0
}

// offsetOf returns where in the data a frame's record starts.
func (r ring) offsetOf(frame []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(&frame[0]))-uintptr(unsafe.Pointer(r.data))) - markSize
}

func recordSize(frameLength uint64) uint64 {
	return (markSize + frameLength + recordAlign - 1) &^ (recordAlign - 1)
}
