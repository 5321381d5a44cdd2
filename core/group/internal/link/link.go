// Package link carries the pieces of collectives between two ranks, in order.
//
// Every link begins as a stream. Between ranks that share memory the pieces then
// go through a mapped region, where the receiver reduces them as they lie, and
// the stream only wakes a sleeper and tells of the peer's end. A deadline on the
// stream therefore interrupts either kind.
//
// A peer that scribbles on the region can spoil results, as it could by sending
// wrong ones, but no length or offset is ever read from there.
package link

import (
	"errors"

	"github.com/wasmlane/wasmlane/core/group/internal/vector"
)

// PieceSize is the longest piece. A few fit a core's own cache, and one fits
// what a stream's window always has free, so two ranks can both send before they receive.
const PieceSize = 32 << 10

// Depth is how many pieces a sender may be ahead, in memory. More would crowd a core's own cache.
const Depth = 2

// A Signature describes a call. Its pieces carry it, for the receiver to compare with its own.
type Signature [2]uint64

// A Mismatch is the error for a piece of another call than the receiver's.
type Mismatch struct{ Theirs Signature }

func (*Mismatch) Error() string { return "the peer made another call" }

// A Piece is a part of a message. Both ranks know its length. A sender may join as many as Link.Room allows.
type Piece struct {
	Signature Signature
	// First says that it begins a message.
	First bool
	// Data is what is sent, or where it is received.
	Data []byte
	// If Reduce is set, Data gets the combination of With and what is received.
	With   []byte
	Reduce vector.Kernel
}

// A Link is one rank's end, for one goroutine. It is a *Shared at both ends or at neither.
type Link interface {
	// Room returns how many pieces one Send may carry without waiting for the receiver. A Send of one is always allowed.
	Room() int
	Send(p *Piece) error
	Receive(p *Piece) error
	// Close must not run during another call.
	Close() error
}

// land puts the bytes that were received for a part of the piece, from offset at.
func (p *Piece) land(at int, received []byte) {
	if p.Reduce == nil {
		copy(p.Data[at:], received)
	} else {
		p.Reduce(p.Data[at:][:len(received)], p.With[at:][:len(received)], received)
	}
}

var errBadAnswer = errors.New("the peer sent bad bytes to set up a link")
