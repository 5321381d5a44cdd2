package session

import (
	"fmt"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

type receiver struct {
	pass pass
	// accepted is the next sequence number.
	accepted uint64
	credit   [wire.Classes]window
	// withheld says that credit waits for the replay store to shrink.
	withheld bool
	// current is the peer's ordered lane, the only one that is always polled.
	current *Lane
	// run counts the passes that brought data since any was sent.
	run     int
	gotData bool
	// taken is about how much has come since a pass last showed that its caller keeps up.
	taken int
	peeks uint
	jobs  fifo.Queue[Job]
	// unkeep releases the view that a slow handler holds.
	unkeep func()
	// farewell, once set, ends the session when the lanes have been read out.
	farewell error
}

// acceptLocked takes the lane's next arrival.
func (s *Session) acceptLocked(lane *Lane) error {
	rx, arrival := &s.rx, &lane.arrivals[lane.next]
	frame := arrival.Data
	lane.next++
	if len(frame) < wire.HeaderSize {
		return fault.Violation("a frame is shorter than its header")
	}
	h, body := wire.ParseHeader(frame), frame[wire.HeaderSize:]
	switch {
	case h.Kind == wire.Chunk || h.Kind == wire.Stripe:
		return s.onChunkLocked(lane, h, body, arrival.Rest)
	case arrival.Rest != 0 || h.Kind >= wire.Kinds || len(frame) > hostfabric.MaxFrame:
		if h.Kind == wire.PinnedChunk && arrival.Rest == 0 {
			return s.onPinnedChunkLocked(lane, h, body)
		}
		return fault.Violation(fmt.Sprintf("a frame of kind %d and %d bytes", h.Kind, len(frame)+arrival.Rest))
	case h.Kind < wire.FirstSequenced:
		return s.onUnsequencedLocked(lane, h, body)
	case h.Position < rx.accepted:
		return nil // It came by another lane before.
	case h.Position > rx.accepted:
		return fault.Violation(fmt.Sprintf("frame %d came before frame %d", h.Position, rx.accepted))
	}
	if rx.current != lane {
		rx.current = lane
	}
	trait := &wire.Traits[h.Kind]
	rx.accepted++
	rx.gotData = rx.gotData || trait.Data
	if trait.Class == wire.Requests || trait.Class == wire.Calls {
		rx.pass.activity |= progress.Asked
	}
	if !s.countLocked(lane, trait, 1, len(body)) {
		if err := s.reviewLocked(trait.Class); err != nil {
			return err
		}
	}
	return s.byKind[h.Kind].Receive(h.Kind, h.Arg, body)
}

// countLocked charges for frames of one kind, with bodies of the given total
// length. It returns false if reviewLocked must follow.
func (s *Session) countLocked(lane *Lane, trait *wire.Trait, frames, bodies int) bool {
	rx, w := &s.rx, &s.rx.credit[trait.Class]
	lane.received += uint64(frames*wire.HeaderSize + bodies)
	w.received += uint64(frames*int(trait.Overhead) + bodies)
	rx.pass.activity |= progress.Traffic
	return w.received <= w.calmUpTo
}

func (s *Session) onUnsequencedLocked(lane *Lane, h wire.Header, body []byte) error {
	switch h.Kind {
	case wire.Ping:
		s.answerLocked(lane, &lane.pongDue, h.Arg)
	case wire.StripesLanded:
		return s.onStripesLandedLocked(lane, h.Arg)
	case wire.Pong:
		s.onPongLocked(lane, h.Arg)
	case wire.Status:
		s.rx.current = lane
		if err := s.onStatusLocked(h.Position, body); err != nil {
			return err
		}
		if s.rx.withheld {
			s.reportLocked()
		}
	case wire.Goodbye:
		s.rx.farewell = goodbyeCause(string(body))
		return s.onStatusLocked(h.Position, nil)
	default:
		return fault.Violation(fmt.Sprintf("a frame of kind %d", h.Kind))
	}
	return nil
}
