package perf

import (
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
)

// A ring hands out one goroutine's buffers in turn.
type ring struct {
	memory []byte
	size   int
	cursor cursor
}

func (l layout) newRing() *ring {
	return &ring{memory: touch(make([]byte, l.bytes())), size: l.size, cursor: l.cursor(0)}
}

// next returns a buffer whose capacity reaches over its stamp.
func (r *ring) next() []byte { return r.memory[r.cursor.advance():][:r.size] }

// touch gives memory pages of its own. Untouched pages are all the kernel's one
// page of zeros, which would always be in the cache.
func touch(memory []byte) []byte {
	for i := 0; i < len(memory); i += cacheLine {
		memory[i] = 1
	}
	return memory
}

// A source hands out one sender's messages.
type source struct {
	// fixed is the payload of every message, or nil when they rotate.
	fixed []byte

	ring   *ring
	verify bool
	sender int
	// seq is the number of the next message under --verify.
	seq uint64
}

func (s spec) newSource(sender int) *source {
	src := &source{ring: s.layout().newRing(), verify: s.Verify, sender: sender}
	if !s.rotates() {
		src.fixed = src.ring.next()
	}
	return src
}

// next returns the next payload. It is small enough to be inlined.
func (s *source) next() []byte {
	if s.fixed != nil {
		return s.fixed
	}
	return s.rotate()
}

func (s *source) rotate() []byte {
	payload := s.ring.next()
	if s.verify {
		pattern.Fill(stampOf(payload), payload, s.sender, s.seq)
		s.seq++
	}
	return payload
}

// header returns the header for a message with a payload from next.
func (s *source) header(payload []byte) []byte {
	if !s.verify {
		return nil
	}
	return stampOf(payload)
}

// stampOf returns the room behind a slot's payload.
func stampOf(payload []byte) []byte { return payload[len(payload):][:pattern.StampSize] }
