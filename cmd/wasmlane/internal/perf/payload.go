package perf

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

const (
	// coldBytes is what --cold rotates through: more than any processor's cache.
	coldBytes = 512 << 20
	// maxBuffers bounds the memory that a client's settings may ask for.
	maxBuffers = 4 << 30
	cacheLine  = 64
)

// A source hands out one sender's messages.
type source struct {
	// fixed is the payload of every message, or nil when they rotate through ring.
	fixed []byte

	ring                 []byte
	size, stride, offset int
	verify               bool
	sender               int
	seq                  uint64
}

// checkMemory refuses settings whose buffers could not be had.
func (o options) checkMemory() error {
	size := uint64(slices.Max(o.sizes))
	need := size * uint64(o.senders)
	if o.verify {
		need *= uint64(o.batch)
	}
	if need > maxBuffers {
		return fmt.Errorf("these settings need %s of buffers and the limit is %s: lower --size, --senders or --batch",
			humanize.IBytes(need), humanize.IBytes(maxBuffers))
	}
	return nil
}

func (t *trial) newSource(sender int) *source {
	s := &source{size: t.size, verify: t.verify, sender: sender}
	if !t.cold && !t.verify {
		s.fixed = touched(t.size)
		return s
	}
	// A slot is a payload and then its stamp, and shares no cache line with the next.
	s.stride = t.size
	if t.verify {
		s.stride += pattern.StampSize
	}
	s.stride = max(1, (s.stride+cacheLine-1)/cacheLine) * cacheLine
	slots := coldBytes / t.senders / s.stride
	if !t.cold {
		slots = min(slots, t.window+1)
	}
	if t.verify {
		slots = max(slots, t.batch)
	}
	s.ring = touched(max(slots, 1) * s.stride)
	return s
}

// touched returns memory with pages of its own. Untouched pages are all the
// kernel's one page of zeros, which would always be in the cache.
func touched(size int) []byte {
	memory := make([]byte, size)
	for i := 0; i < size; i += cacheLine {
		memory[i] = 1
	}
	return memory
}

// next returns the next message. It is small enough to be inlined.
func (s *source) next() core.Outgoing {
	if s.fixed != nil {
		return core.Outgoing{Payload: s.fixed}
	}
	return s.rotate()
}

func (s *source) rotate() core.Outgoing {
	slot := s.ring[s.offset:]
	if s.offset += s.stride; s.offset == len(s.ring) {
		s.offset = 0
	}
	out := core.Outgoing{Payload: slot[:s.size]}
	if s.verify {
		out.Header = slot[s.size:][:pattern.StampSize]
		pattern.Fill(out.Header, out.Payload, s.sender, s.seq)
		s.seq++
	}
	return out
}

// overwrites reports whether next could rewrite one of the latest inFlight messages.
func (s *source) overwrites(inFlight int) bool {
	return s.verify && len(s.ring)/s.stride <= inFlight
}

// A sink counts the messages that arrive, and checks as much as was asked for.
type sink struct {
	pattern.Checker
	size   int
	verify bool
}

func newSink(asked spec) sink {
	return sink{Checker: *pattern.NewChecker(asked.Senders), size: asked.Size, verify: asked.Verify}
}

// take counts one message.
func (s *sink) take(header, payload []byte) {
	if s.verify {
		s.Check(header, payload)
		return
	}
	s.count(payload)
}

// count is take without --verify. It is small enough to be inlined.
func (s *sink) count(payload []byte) {
	s.Received++
	if len(payload) != s.size {
		s.Corrupted++
	}
}
