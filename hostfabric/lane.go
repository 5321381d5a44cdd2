// Package hostfabric is the contract between Wasmlane's protocols and the
// drivers beneath this folder. A driver moves opaque frames, in order, and
// knows nothing of their meaning. It trusts nothing that its peer writes.
//
// No call on a Lane blocks. The shape is that of a verbs queue pair: post a
// batch, poll a batch, and arm a notification before sleeping. Abilities that
// only some lanes have are separate interfaces.
package hostfabric

import (
	"errors"
	"os"
	"time"
)

const (
	// MaxFrame is the size of frame that every lane carries.
	MaxFrame = 72 << 10
	// MaxBulkHead bounds the head of a bulk frame.
	MaxBulkHead = 255
)

var (
	// ErrFull is back-pressure, not failure. Call Post again when there is room.
	ErrFull = errors.New("lane is full")
	// ErrPeerExited is a failure that proves that the peer's process has ended.
	ErrPeerExited = errors.New("its process exited")
)

// A Frame is sent as Head followed by Body. It is never empty.
type Frame struct {
	Head, Body []byte
	// Bulk lets Body be as long as Info.Chunk, and lets the frame arrive in
	// parts, so that the receiver can read it straight into place.
	Bulk bool
}

// An Arrival is a received frame. The peer may be able to rewrite Data at any
// moment, so read a field once and check that copy.
type Arrival struct {
	Data []byte
	// Rest is how much of a bulk frame's body is still to come from ReadRest.
	// Data holds the whole head.
	Rest int
}

// A Lane is one path to one peer. The send side (Post, WakeOnRoom) and the
// receive side (Poll, ReadRest, Keep, WakeOnArrival) may run at once, but each
// has one caller at a time, and Close runs beside neither.
type Lane interface {
	Info() Info

	// Post sends a prefix of frames and returns its length. The buffers are the
	// caller's again when it returns. With more set, the lane may hold frames back
	// until a Post without it. ErrFull can come with a full count: the lane then
	// holds bytes that only another Post, even of no frames, will push out.
	Post(frames []Frame, more bool) (int, error)
	// WakeOnRoom, after ErrFull, asks for one wake when Post may succeed.
	// It returns false if that is so already.
	WakeOnRoom() bool

	// Poll fills a prefix of arrivals and returns its length. They are valid until
	// the next Poll, ReadRest, WakeOnArrival or Close. One with a Rest ends its
	// batch. An error comes alone, after every frame that can still be read.
	Poll(arrivals []Arrival) (int, error)
	// ReadRest reads what has come of the last arrival's Rest, which dst must not
	// exceed. All of it must be read before the next Poll.
	ReadRest(dst []byte) (int, error)
	// Keep makes the Data of consecutive arrivals from the last Poll valid until
	// release is called, also past Close, while traffic flows around them. One such
	// run is kept at a time. release belongs to the receive side.
	Keep(run []Arrival) (release func())
	// WakeOnArrival asks for one wake when there is something to read, or a
	// failure. It returns false if that may be so already.
	WakeOnArrival() bool

	Close() error
}

// A Disarmer is a Lane that saves work by hearing when a wake is no longer needed.
type Disarmer interface {
	// Disarm takes back WakeOnArrival, though its wake may still come. It belongs to the receive side.
	Disarm()
}

// A Retainer is a lane whose own memory serves as the replay store.
type Retainer interface {
	// Put is Post for one frame that begins with two little-endian words, without
	// the cost of a batch. If it returns false, Post tells why.
	Put(first, second uint64, head, body []byte) bool
	// Unread yields, in order, the posted frames that the peer may not have
	// finished with. It belongs to the send side, and works after a failure.
	Unread(yield func(frame []byte))
}

// A Sharer is a lane that can pass a file, so that the two sides can map the same memory.
type Sharer interface {
	// Share sends a copy of file's descriptor, and returns the id under which the
	// peer can find it once a later frame has arrived. It belongs to neither side.
	Share(file *os.File) (id uint64, err error)
	// Shared hands over a file that the peer has sent, or returns nil.
	Shared(id uint64) *os.File
}

// Info is what a lane can do and what it costs.
type Info struct {
	// Unusable, if set, says why this lane carries no frames. Poll still reports ErrPeerExited.
	Unusable  string
	Encrypted bool
	// Local lanes lead to this host and fail only by saying so: silence on one means a slow peer.
	Local bool
	// Coalesce is set where a Post costs a system call, so that holding frames back pays.
	Coalesce bool
	// Chunk is the best body size for bulk frames, and their limit.
	Chunk int
	// EagerHint is the payload size past which rendezvous should win.
	EagerHint int
	// Latency (one way) and Bandwidth (bytes a second) are nominal.
	Latency   time.Duration
	Bandwidth uint64
	// NUMANode is where the lane's card is, if HasNUMANode.
	NUMANode    int
	HasNUMANode bool
}
