package session

import (
	"github.com/wasmlane/wasmlane/internal/bufpool"
	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// Bulk is the protocol that moves chunks. The session is locked during every call.
type Bulk interface {
	// Place returns where a transfer's bytes from offset belong. It may return less
	// than length, and returns nil for bytes that nobody wants any more.
	Place(transfer, offset uint64, length int) ([]byte, error)
	// Size returns that of an incoming transfer, or zero if nobody wants it.
	Size(transfer uint64) int
	// Landed says that the bytes have been written to what Place returned.
	Landed(transfer, offset uint64, length int) error
	// CopyInstead says that bytes which Place wants must come in frames.
	CopyInstead(transfer, offset uint64, length int)
	// LaneLost says that chunks on their way here may have been lost.
	LaneLost()

	// Again asks for a chunk to be sent once more, if its transfer has not ended.
	Again(transfer, offset uint64, length int)
	// Pending reports whether there are chunks to send.
	Pending() bool
	// Crowded reports whether several transfers have some.
	Crowded() bool
	// Push sends some with PostChunkLocked, and reports whether any left.
	Push() bool
}

// SetBulk names the session's Bulk. Like Register, it precedes Attach.
func (s *Session) SetBulk(bulk Bulk) { s.bulk = bulk }

// A Chunk is part of a payload.
type Chunk struct {
	// Op and Size are the whole payload's.
	Op               sdk.Op
	Size             int
	Transfer, Offset uint64
	Data             []byte
	// Copy rules out that the peer reads Data where it lies. Otherwise Data is in use until WithdrawChunksLocked.
	Copy bool
}

// PostChunkLocked sends a prefix of a chunk on the lane whose turn it is. It returns
// the prefix's length, or zero if no lane has room. Chunks on the ordered lane may be
// held back to share a write, until Push returns.
func (s *Session) PostChunkLocked(c Chunk) int {
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	n := s.routeChunkLocked(c)
	s.tx.stuck = n == 0
	return n
}

// unstickLocked has the chunks tried again, after a change that may let them go.
func (s *Session) unstickLocked() {
	if s.bulk.Pending() {
		s.tx.mu.Lock()
		s.tx.stuck = false
		s.tx.mu.Unlock()
		s.task.Wake()
	}
}

// A lone transfer of up to briefTransfer bytes goes through a ring in half chunks, so that the two copies overlap more.
const briefTransfer = 1 << 20

func (s *Session) routeChunkLocked(c Chunk) int {
	rule, live := s.plan.Load().match(c.Op, c.Size), 0
	if rule != nil {
		live = rule.liveLanes()
	}
	try := func(lane *Lane) int {
		header := wire.Header{Kind: wire.Chunk, Position: c.Offset, Arg: c.Transfer}
		switch {
		case lane != nil && lane.mover != nil:
			return s.postPinnedLocked(lane, c)
		case lane != nil && lane.retainer != nil && c.Size <= briefTransfer && live <= 1 && !s.bulk.Crowded():
			return s.postChunkLocked(lane, header, c.Data[:min(len(c.Data), lane.info.Chunk/2)])
		case live <= 1:
			return s.postChunkLocked(lane, header, c.Data)
		}
		header.Kind = wire.Stripe
		n := s.postChunkLocked(lane, header, c.Data[:min(len(c.Data), lane.rail.allowance())])
		if n > 0 {
			lane.rail.posted(c.Transfer, c.Offset, n)
		}
		return n
	}
	if live == 0 {
		return try(s.tx.ordered)
	}
	return rule.stripe(try)
}

func (s *Session) postChunkLocked(lane *Lane, header wire.Header, data []byte) int {
	// Sequenced frames that wait for room come first.
	if lane == nil || lane.closed || len(data) == 0 || lane == s.tx.ordered && s.tx.stalled {
		return 0
	}
	body := data[:min(len(data), lane.info.Chunk)]
	hold := lane == s.tx.ordered && lane.info.Coalesce && len(body) < lane.info.Chunk/4 && s.bulk.Crowded()
	if !s.postFrameLocked(lane, s.tx.compose(header, nil), body, true, hold) {
		return 0
	}
	s.tx.burst.holding = s.tx.burst.holding || hold
	lane.sent += uint64(wire.HeaderSize + len(body))
	return len(body)
}

// A payload of pastCaches bytes or more would leave the caches before it is used, so
// it is not worth reading its place into them first.
const pastCaches = 16 << 20

// An incomingChunk is the part of a chunk that its lane has yet to deliver.
type incomingChunk struct {
	transfer, offset uint64
	left             int
	striped          bool
}

func (s *Session) onChunkLocked(lane *Lane, h wire.Header, body []byte, rest int) error {
	if len(body)+rest == 0 && h.Kind == wire.Chunk {
		return nil // A filler, which its sender has not counted either.
	}
	// Chunks are not kept for replay, and need no acknowledgement.
	size := uint64(wire.HeaderSize + len(body) + rest)
	lane.received, lane.acked = lane.received+size, lane.acked+size
	lane.chunk = incomingChunk{transfer: h.Arg, offset: h.Position, left: len(body) + rest, striped: h.Kind == wire.Stripe}
	huge := s.bulk.Size(h.Arg) >= pastCaches
	return s.landLocked(lane, len(body), func(dst []byte) (int, error) {
		if huge {
			cpu.CopyPastCaches(dst, body)
		} else {
			copy(dst, body)
		}
		body = body[len(dst):]
		return len(dst), nil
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
		lane.spoke, lane.armed, lane.patience, lane.resting = true, false, sideLanePolls, 0
		s.rx.pass.activity |= progress.Traffic
		if c.left == 0 && c.striped {
			s.stripeLandedLocked(lane)
		}
		if waste == nil {
			if err := s.bulk.Landed(c.transfer, offset, n); err != nil {
				return err
			}
		}
	}
	return nil
}
