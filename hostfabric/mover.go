package hostfabric

// A Mover is a lane whose network card copies between this process's memory and
// the peer's, with no help from the peer's processor. Once the lane has closed,
// the card reaches no memory for it. Pinner is safe from any goroutine; the
// other methods belong to the receive side.
type Mover interface {
	// Pinner returns what makes memory fit for moves. Lanes may share one.
	Pinner() Pinner
	// Start queues a move, of at most Info.Chunk bytes. Moves end in order. One
	// that the peer's card refuses fails the lane.
	Start(move Move)
	// Moved counts the moves that have ended well, as of the last Poll or ReadRest.
	// A write has then reached the peer's memory. WakeOnArrival also waits for it to grow.
	Moved() uint64
	// Recall returns when a move, of which the first has the number 1, no longer touches
	// this side's memory. One that has not begun is skipped, and counts as moved. If one
	// that has does not end in a moment, Recall fails the lane and says so.
	Recall(number uint64) (failed bool)
}

// A Move copies Length bytes to Remote if Write is set, and otherwise from there.
type Move struct {
	Local, Remote Place
	Length        int
	Write         bool
}

// A Place is how a card addresses pinned memory. One that a peer may use is a secret.
type Place struct{ Address, Key uint64 }

// Plus returns the place that lies offset bytes further.
func (p Place) Plus(offset int) Place { return Place{p.Address + uint64(offset), p.Key} }

// Access says what may be done with pinned memory, beyond this side's moves reading it.
type Access uint8

// The kinds of access, which combine with |.
const (
	// LocalWrite lets this side's moves write it.
	LocalWrite Access = 1 << iota
	RemoteRead
	RemoteWrite
)

// A Pinner is one card's view of this process's memory. It is safe for concurrent use.
type Pinner interface {
	// Pin makes data, which is not empty, reachable until Release. It may be slow.
	// It tells the user why it failed, so the caller only has to copy instead.
	Pin(data []byte, access Access) (Pinned, error)
	// Closed reports whether the last of its lanes has closed, which released all that it pinned.
	Closed() bool
}

// Pinned is memory that a card can reach. It is safe for concurrent use.
type Pinned interface {
	// Local and Remote are the first byte's place, for this side's moves and for the peer's.
	Local() Place
	Remote() Place
	// Release returns when the card no longer reaches the memory; a move that still
	// wants it fails its lane. It may be called again.
	Release()
}
