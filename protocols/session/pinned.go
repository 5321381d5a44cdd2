package session

import (
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// On a lane that is a hostfabric.Mover, a chunk is not copied. The sender pins it
// and says where it is, and the receiver's card reads it into place. The chunk
// is then acknowledged like a striped one, which lets the sender unpin it.
const (
	// minPinned is the least that is worth pinning.
	minPinned = 8 << 10
	// A rail of pinned chunks has a window that keeps a fast link busy, and pins little.
	minPinnedWindow = 1 << 20
	maxPinnedWindow = 4 << 20
	// maxPinnedChunks bounds those that are not yet acknowledged.
	maxPinnedChunks = 256
	// pinPause is how long a lane copies after memory could not be pinned.
	pinPause = 100 * time.Millisecond
)

// pin returns nil if the caller must copy instead.
func (l *Lane) pin(data []byte, access hostfabric.Access) hostfabric.Pinned {
	if l.noPinsUntil != 0 && l.noPinsUntil > cpu.Now() {
		return nil
	}
	pinned, err := l.mover.Pinner().Pin(data, access)
	if err != nil {
		l.noPinsUntil = cpu.Now() + pinPause
	}
	return pinned
}

// postPinnedLocked is postChunkLocked for a lane with a mover.
func (s *Session) postPinnedLocked(lane *Lane, c Chunk) int {
	r := &lane.rail
	r.window = min(max(r.window, minPinnedWindow), maxPinnedWindow)
	data := c.Data[:min(len(c.Data), r.allowance(), lane.info.Chunk)]
	if len(data) == 0 || lane.closed || lane.full || r.out.Len() >= maxPinnedChunks {
		return 0
	}
	header := wire.Header{Kind: wire.Chunk, Position: c.Offset, Arg: c.Transfer}
	var pinned hostfabric.Pinned
	if !c.Copy && len(data) >= minPinned {
		pinned = lane.pin(data, hostfabric.RemoteRead)
	}
	if pinned == nil {
		return s.postChunkLocked(lane, header, data)
	}
	var fields [24]byte
	header.Kind = wire.PinnedChunk
	place := pinned.Remote()
	if !s.postLocked(lane, s.tx.compose(header, wire.AppendWords(fields[:0], uint64(len(data)), place.Address, place.Key)), nil) {
		pinned.Release()
		return 0
	}
	lane.sent += uint64(wire.HeaderSize + len(data))
	// A second copy would gain nothing: the receive cannot end while a card may still write to it.
	chunk := r.posted(c.Transfer, c.Offset, len(data))
	chunk.pinned, chunk.doubled = pinned, true
	return len(data)
}

// WithdrawChunksLocked returns when no peer can read a transfer's chunks any more.
// One that still tries, having missed a cancellation, breaks that lane.
func (s *Session) WithdrawChunksLocked(transfer uint64) {
	for _, lane := range s.lanes {
		if lane.mover == nil {
			continue
		}
		for i := range lane.rail.out.Len() {
			if chunk := lane.rail.out.At(i); chunk.transfer == transfer {
				chunk.unpin()
			}
		}
	}
}

// A pin is memory that was pinned for one chunk or move, if any was.
type pin struct{ pinned hostfabric.Pinned }

func (p *pin) unpin() {
	if p.pinned != nil {
		p.pinned.Release()
		p.pinned = nil
	}
}

func (s *Session) onPinnedChunkLocked(lane *Lane, h wire.Header, body []byte) error {
	fields := wire.Reader{Rest: body}
	length, from := fields.Word(), hostfabric.Place{Address: fields.Word(), Key: fields.Word()}
	if fields.Short || lane.mover == nil || length > uint64(lane.info.Chunk) || lane.unreadChunks >= maxPinnedChunks {
		return fault.Violation("a pinned chunk is malformed, or one too many")
	}
	for done := 0; done < int(length); {
		offset, left := h.Position+uint64(done), int(length)-done
		dst, err := s.bulk.Place(h.Arg, offset, left)
		if err != nil {
			return err
		}
		if dst == nil {
			break
		}
		if len(dst) < min(left, minPinned) || !lane.startLocked(move{transfer: h.Arg, offset: offset}, dst, from.Plus(done), false) {
			s.bulk.CopyInstead(h.Arg, offset, left)
			break
		}
		done += len(dst)
	}
	lane.unreadChunks++
	lane.moves.Push(move{})
	return s.reapLocked(lane)
}

// ReadingLocked reports whether a card may still write to an incoming transfer's place.
func (s *Session) ReadingLocked(transfer uint64) bool {
	for _, lane := range s.lanes {
		for i := range lane.moves.Len() {
			if m := lane.moves.At(i); m.wanted && m.by == nil && m.transfer == transfer {
				return true
			}
		}
	}
	return false
}

// StopReadingLocked returns when no card can.
func (s *Session) StopReadingLocked(transfer uint64) {
	for _, lane := range s.lanes {
		lane.recallLocked(func(m *move) bool { return m.by == nil && m.transfer == transfer })
	}
}
