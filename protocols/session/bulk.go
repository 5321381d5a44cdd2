package session

import (
	"github.com/wasmlane/wasmlane/internal/bufpool"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// Bulk is the protocol that moves chunks. The session is locked during every call.
type Bulk interface {
	// Place returns where a transfer's bytes from offset belong. It may return less
	// than length, and returns nil for bytes that nobody wants any more.
	Place(transfer, offset uint64, length int) ([]byte, error)
	// Landed says that the bytes have been written to what Place last returned.
	Landed(transfer, offset uint64, length int) error
	// LaneLost says that chunks on their way here may have been lost.
	LaneLost()

	// Pending reports whether there are chunks to send, and Stuck whether the
	// last Push ended for lack of room.
	Pending() bool
	Stuck() bool
	// Push sends some with PostChunkLocked, and reports whether any left.
	Push() bool
}

// SetBulk names the session's Bulk. Like Register, it precedes Attach.
func (s *Session) SetBulk(bulk Bulk) { s.bulk = bulk }

// PostChunkLocked sends a prefix of data, part of a payload of the given size,
// on the lane whose turn it is. It returns the prefix's length, or zero if all lanes are full.
func (s *Session) PostChunkLocked(op sdk.Op, size int, transfer, offset uint64, data []byte) int {
	tx := &s.tx
	tx.mu.Lock()
	defer tx.mu.Unlock()
	try := func(lane *Lane) int {
		// Sequenced frames that wait for room come first.
		if lane == nil || lane == tx.ordered && tx.stalled {
			return 0
		}
		body := data[:min(len(data), lane.info.Chunk)]
		head := tx.compose(wire.Header{Kind: wire.Chunk, Position: offset, Arg: transfer}, nil)
		if !s.postFrameLocked(lane, head, body, true, false) {
			return 0
		}
		lane.sent += uint64(len(head) + len(body))
		return len(body)
	}
	rule := s.plan.Load().match(op, size)
	if rule == nil || !rule.hasLiveLane() {
		return try(tx.ordered)
	}
	return rule.stripe(try)
}

// An incomingChunk is the part of a chunk that its lane has yet to deliver.
type incomingChunk struct {
	transfer, offset uint64
	left             int
}

func (s *Session) onChunkLocked(lane *Lane, h wire.Header, body []byte, rest int) error {
	// Chunks are not kept for replay, and need no acknowledgement.
	size := uint64(wire.HeaderSize + len(body) + rest)
	lane.received, lane.acked = lane.received+size, lane.acked+size
	lane.chunk = incomingChunk{transfer: h.Arg, offset: h.Position, left: len(body) + rest}
	return s.landLocked(lane, len(body), func(dst []byte) (int, error) {
		n := copy(dst, body)
		body = body[n:]
		return n, nil
	})
}

func (s *Session) readChunkLocked(lane *Lane) error {
	return s.landLocked(lane, lane.chunk.left, lane.driver.ReadRest)
}

// landLocked reads up to length bytes of a lane's chunk into place. It asks for
// the place anew at each step, since the receive may have ended in between.
func (s *Session) landLocked(lane *Lane, length int, read func(dst []byte) (int, error)) error {
	c := &lane.chunk
	for length > 0 {
		dst, err := s.bulk.Place(c.transfer, c.offset, length)
		if err != nil {
			return err
		}
		var waste *bufpool.Buffer
		if dst == nil {
			waste = bufpool.Get(min(length, 64<<10))
			dst = waste.B
		}
		n, err := read(dst)
		waste.Free()
		if n == 0 {
			return err
		}
		offset := c.offset
		c.offset, c.left, length = offset+uint64(n), c.left-n, length-n
		lane.spoke, lane.patience, lane.resting = true, sideLanePolls, 0
		s.rx.pass.activity |= progress.Traffic
		if waste == nil {
			if err := s.bulk.Landed(c.transfer, offset, n); err != nil {
				return err
			}
		}
	}
	return nil
}
