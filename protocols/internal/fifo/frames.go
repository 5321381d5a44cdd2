// Package fifo holds the queues that protocols use. None is safe for concurrent
// use, and the zero value of each is empty.
package fifo

import (
	"encoding/binary"
	"sync"

	"github.com/wasmlane/wasmlane/internal/bufpool"
)

const (
	lengthSize = 4
	// Blocks grow with the queue, so that a short one stays small.
	minBlock = 1 << 10
	maxBlock = 256 << 10
)

// Frames is a queue of copies of byte strings, packed into pooled blocks.
type Frames struct {
	first, last *block
	size        int
}

type block struct {
	buffer *bufpool.Buffer
	data   []byte // the filled part of buffer
	start  int
	next   *block
}

var blocks = sync.Pool{New: func() any { return new(block) }}

// Empty reports whether the queue holds nothing.
func (q *Frames) Empty() bool { return q.first == nil }

// Size returns the bytes held.
func (q *Frames) Size() int { return q.size }

// Push appends head and body as one frame.
func (q *Frames) Push(head, body []byte) {
	length := len(head) + len(body)
	b := q.last
	if b == nil || cap(b.data)-len(b.data) < lengthSize+length {
		b = q.extend(lengthSize + length)
	}
	at := len(b.data)
	b.data = b.data[:at+lengthSize+length]
	binary.LittleEndian.PutUint32(b.data[at:], uint32(length))
	frame := b.data[at+lengthSize:]
	copy(frame[copy(frame, head):], body)
	q.size += lengthSize + length
}

func (q *Frames) extend(need int) *block {
	b := blocks.Get().(*block)
	b.buffer = bufpool.Get(max(need, min(max(q.size, minBlock), maxBlock)))
	b.data = b.buffer.B[:0]
	if q.last == nil {
		q.first = b
	} else {
		q.last.next = b
	}
	q.last = b
	return b
}

// Front returns the oldest frame, which stays valid until it is popped.
func (q *Frames) Front() []byte { return q.first.frameAt(q.first.start) }

func (b *block) frameAt(at int) []byte {
	start := at + lengthSize
	end := start + int(binary.LittleEndian.Uint32(b.data[at:]))
	return b.data[start:end:end]
}

// Pop drops the oldest frame.
func (q *Frames) Pop() {
	b := q.first
	size := lengthSize + len(b.frameAt(b.start))
	q.size -= size
	if b.start += size; b.start < len(b.data) {
		return
	}
	if q.first = b.next; q.first == nil {
		q.last = nil
	}
	b.buffer.Free()
	*b = block{}
	blocks.Put(b)
}

// All yields the frames, oldest first.
func (q *Frames) All(yield func(frame []byte) bool) {
	for b := q.first; b != nil; b = b.next {
		for at := b.start; at < len(b.data); {
			frame := b.frameAt(at)
			if !yield(frame) {
				return
			}
			at += lengthSize + len(frame)
		}
	}
}

// Prepend moves all of earlier to the front of q.
func (q *Frames) Prepend(earlier *Frames) {
	if earlier.Empty() {
		return
	}
	if earlier.last.next = q.first; q.last == nil {
		q.last = earlier.last
	}
	q.first, q.size = earlier.first, q.size+earlier.size
	*earlier = Frames{}
}
