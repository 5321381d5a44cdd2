package link

import (
	"sync/atomic"
	"unsafe"
)

const (
	// A trade reuses a buffer before the peer has read the slot that announced it.
	slots = 2 * Depth
	// inlineSize is what is left of a slot's cache line.
	inlineSize = 40
	// spacing keeps two words from being fetched together.
	spacing = 128
)

// A slot announces one piece.
type slot struct {
	// mark holds the count of pieces sent, with this one, above the count of those
	// that the sender has received. It is stored last: who sees it sees the piece.
	mark      atomic.Uint64
	signature Signature
	inline    [inlineSize]byte
	_         [spacing - 64]byte
}

// A side is what one rank announces.
type side struct {
	slots    [slots]slot
	received atomic.Uint32
	_        [spacing - 4]byte
	// asleep holds the event that the rank sleeps for. Whoever clears it for the rank must wake it.
	asleep atomic.Uint32
	_      [spacing - 4]byte
}

type buffer = [PieceSize]byte

type layout struct {
	sides   [2]side
	_       [4096 - 2*unsafe.Sizeof(side{})]byte
	buffers [2][Depth]buffer
}

const regionSize = int(unsafe.Sizeof(layout{}))

// layoutOf views a page-aligned mapping, for as long as that lasts.
func layoutOf(region []byte) *layout { return (*layout)(unsafe.Pointer(&region[:regionSize][0])) }
