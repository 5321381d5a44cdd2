package sandbox

// A memory is a guest's linear memory. It has room to grow by half, as a Go guest
// does while it starts, which would otherwise copy all of it.
type memory struct{ bytes []byte }

func newMemory(initial, limit uint64) *memory {
	return &memory{make([]byte, initial, min(initial+initial/2, limit))}
}

// Reallocate implements experimental.LinearMemory. A memory never shrinks.
func (m *memory) Reallocate(size uint64) []byte {
	m.bytes = append(m.bytes, make([]byte, int(size)-len(m.bytes))...)
	return m.bytes
}

// Free implements experimental.LinearMemory, and leaves the bytes to the collector.
func (*memory) Free() {}
