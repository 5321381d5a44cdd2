// Package bufpool recycles byte buffers, so that busy endpoints allocate
// nothing and idle ones hold nothing.
package bufpool

import (
	"math/bits"
	"sync"
)

const (
	minClass = 8  // 256 B
	maxClass = 28 // 256 MiB; larger buffers are left to the collector
	// A pool keeps one item for each P alone, so a goroutine that has moved would allocate again.
	// From sharedClass on that costs milliseconds, and a placeholder takes that seat instead.
	sharedClass = 20
)

var (
	pools       [maxClass + 1]sync.Pool
	placeholder = new(Buffer)
)

// A Buffer belongs to one owner from Get until Free.
type Buffer struct {
	// B may be resliced within its capacity, but must keep its first byte.
	B []byte
}

// Get returns a buffer of length n with unspecified contents.
func Get(n int) *Buffer {
	class := bits.Len(uint(max(n, 1<<minClass) - 1))
	if class > maxClass {
		return &Buffer{B: make([]byte, n)}
	}
	for {
		b, ok := pools[class].Get().(*Buffer)
		if !ok {
			return &Buffer{B: make([]byte, n, 1<<class)}
		}
		if b != placeholder {
			b.B = b.B[:n]
			return b
		}
	}
}

// Copy returns a buffer that holds a copy of data.
func Copy(data []byte) *Buffer {
	b := Get(len(data))
	copy(b.B, data)
	return b
}

// Free gives the buffer back. It does nothing on nil.
func (b *Buffer) Free() {
	if b != nil {
		b.free()
	}
}

func (b *Buffer) free() {
	if cap(b.B) > 1<<maxClass {
		return
	}
	class := bits.Len(uint(cap(b.B))) - 1
	if class >= sharedClass {
		pools[class].Put(placeholder)
	}
	pools[class].Put(b)
}
