// Package wire defines the frames that sessions exchange, on any lane.
//
// A frame is a 16-byte header and a body. All numbers are little-endian.
//
//	kind      8 bits
//	position 56 bits  the sequence number, unless the kind says otherwise
//	arg      64 bits  as the kind says
//
// Decoders read each byte once, since a frame may lie in memory that the peer can rewrite.
package wire

import "encoding/binary"

const (
	// Version is the only wire version that this build speaks.
	Version = 1
	// HeaderSize is the length of a Header.
	HeaderSize = 16
	// MaxHead bounds what a protocol puts between the header and a payload.
	MaxHead = 4<<10 + 256
)

// A Header starts every frame.
type Header struct {
	Kind     Kind
	Position uint64
	Arg      uint64
}

// Put writes the header at the start of frame.
func (h Header) Put(frame []byte) {
	binary.LittleEndian.PutUint64(frame[8:], h.Arg)
	binary.LittleEndian.PutUint64(frame, FirstWord(h.Kind, h.Position))
}

// Filler returns a frame that means nothing: an empty chunk of no transfer.
func Filler() []byte { return AppendWords(nil, FirstWord(Chunk, 0), 0) }

// FirstWord returns the first half of a header.
func FirstWord(kind Kind, position uint64) uint64 { return position<<8 | uint64(kind) }

// ParseHeader reads the header of a frame that is at least HeaderSize long.
func ParseHeader(frame []byte) Header {
	arg, first := binary.LittleEndian.Uint64(frame[8:]), binary.LittleEndian.Uint64(frame)
	return Header{Kind: Kind(first), Position: first >> 8, Arg: arg}
}

// AppendWords appends 64-bit fields.
func AppendWords(body []byte, words ...uint64) []byte {
	for _, word := range words {
		body = binary.LittleEndian.AppendUint64(body, word)
	}
	return body
}

// A Reader takes fields off a body. Past the end it returns zeros and sets Short.
type Reader struct {
	Rest  []byte
	Short bool
}

// Word takes a 64-bit field.
func (r *Reader) Word() uint64 {
	if len(r.Rest) < 8 {
		r.Short = true
		return 0
	}
	word := binary.LittleEndian.Uint64(r.Rest)
	r.Rest = r.Rest[8:]
	return word
}

// Bytes takes a view of n bytes.
func (r *Reader) Bytes(n uint64) []byte {
	if uint64(len(r.Rest)) < n {
		r.Short = true
		return nil
	}
	view := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return view
}
