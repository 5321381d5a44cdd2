package rendezvous

import (
	"sort"

	"github.com/wasmlane/wasmlane/internal/bufpool"
)

// Buffers is a payload in one piece or several. The zero value is empty.
type Buffers struct {
	one  []byte
	many *pieces
}

type pieces struct {
	parts [][]byte
	// ends[i] is the length of parts[:i+1].
	ends []int
}

// One returns the payload that is data.
func One(data []byte) Buffers { return Buffers{one: data} }

// Many returns the payload that is parts, one after another. It keeps the parts but not their list.
func Many(parts [][]byte) Buffers {
	switch len(parts) {
	case 0:
		return Buffers{}
	case 1:
		return One(parts[0])
	}
	p, end := &pieces{parts: make([][]byte, len(parts)), ends: make([]int, len(parts))}, 0
	for i, part := range parts {
		end += len(part)
		p.parts[i], p.ends[i] = part, end
	}
	return Buffers{many: p}
}

// Len returns the payload's length.
func (b Buffers) Len() int {
	if b.many == nil {
		return len(b.one)
	}
	return b.many.ends[len(b.many.ends)-1]
}

// At returns up to length bytes from offset, which is less than Len: as many as lie in one piece.
func (b Buffers) At(offset, length int) []byte {
	part := b.one
	if p := b.many; p != nil {
		i := sort.SearchInts(p.ends, offset+1)
		part, offset = p.parts[i], offset-(p.ends[i]-len(p.parts[i]))
	}
	return part[offset:min(len(part), offset+length)]
}

// Fill copies data to the start of the buffers, which have room for it.
func (b Buffers) Fill(data []byte) {
	if b.many == nil {
		copy(b.one, data)
		return
	}
	for _, part := range b.many.parts {
		data = data[copy(part, data):]
	}
}

// Size returns the length of a payload in parts.
func Size(parts [][]byte) (size int) {
	for _, part := range parts {
		size += len(part)
	}
	return size
}

// Flatten returns a small payload in one piece. The caller frees the buffer, which may be nil.
func Flatten(parts [][]byte) ([]byte, *bufpool.Buffer) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	return gather(parts)
}

func gather(parts [][]byte) ([]byte, *bufpool.Buffer) {
	buffer := bufpool.Get(Size(parts))
	flat := buffer.B[:0]
	for _, part := range parts {
		flat = append(flat, part...)
	}
	return flat, buffer
}
