package perf

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
)

// A spec is what both sides know of a trial.
type spec struct {
	Test                         string
	Size, Senders, Batch, Window int
	Cold, Verify                 bool
}

// The limits on a client's settings.
const (
	maxSize    = 1 << 30
	maxSenders = 1024
	maxBatch   = 1 << 16
	maxWindow  = 1 << 16
	// maxBuffers bounds the memory that they may ask of either side.
	maxBuffers = 4 << 30
)

const (
	// coldBytes is what --cold rotates through: more than any processor's cache.
	// No window takes more than this either.
	coldBytes = 512 << 20
	cacheLine = 64
)

// check refuses a spec that t cannot run, or whose buffers could not be had.
func (s spec) check(t test) error {
	within := func(n, most int) bool { return n >= 1 && n <= most }
	need := uint64(s.Size) * uint64(s.Senders)
	if s.Verify {
		need *= uint64(s.Batch)
	}
	switch {
	case s.Size < 0 || s.Size > maxSize || !within(s.Senders, maxSenders) || !within(s.Batch, maxBatch) || !within(s.Window, maxWindow):
		return fmt.Errorf("a setting is out of range in %+v", s)
	case t.onlySize > 0 && s.Size != t.onlySize:
		return fmt.Errorf("--size %d does not apply to %s, which works on %d bytes", s.Size, t.name, t.onlySize)
	case t.needsBytes && s.Size == 0:
		return fmt.Errorf("--size must be at least 1 for %s: a stream does not carry an empty write", t.name)
	case need > maxBuffers:
		return fmt.Errorf("these settings need %s of buffers and the limit is %s: lower --size, --senders or --batch",
			humanize.IBytes(need), humanize.IBytes(maxBuffers))
	}
	return nil
}

// rotates reports whether a sender has more to do than resend one buffer.
func (s spec) rotates() bool { return s.Cold || s.Verify }

// A layout divides one sender's memory into slots. A slot is a payload and
// then room for a stamp, and shares no cache line with the next.
type layout struct {
	size, stride, slots int
}

func (s spec) layout() layout {
	l := layout{size: s.Size, stride: s.Size, slots: 1}
	if s.Verify {
		l.stride += pattern.StampSize
	}
	l.stride = max(1, (l.stride+cacheLine-1)/cacheLine) * cacheLine
	if s.rotates() {
		l.slots = max(coldBytes/s.Senders/l.stride, 1)
	}
	if !s.Cold {
		l.slots = min(l.slots, s.Window+1)
	}
	if s.Verify {
		l.slots = max(l.slots, s.Batch)
	}
	return l
}

func (l layout) bytes() int { return l.slots * l.stride }

// offsetOf returns where a sender's message lies, in memory that holds every sender's slots.
func (l layout) offsetOf(sender int, seq uint64) int {
	return sender*l.bytes() + int(seq%uint64(l.slots))*l.stride
}

// A cursor goes round one sender's slots.
type cursor struct {
	offset, stride, first, end int
}

func (l layout) cursor(sender int) cursor {
	first := l.offsetOf(sender, 0)
	return cursor{offset: first, stride: l.stride, first: first, end: first + l.bytes()}
}

// advance returns the next slot's offset.
func (c *cursor) advance() int {
	offset := c.offset
	if c.offset += c.stride; c.offset == c.end {
		c.offset = c.first
	}
	return offset
}
