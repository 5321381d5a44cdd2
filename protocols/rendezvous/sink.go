package rendezvous

import (
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// A Receiver owns a Sink.
type Receiver interface {
	// TransferredLocked says that the payload is in place, or why it never will be.
	TransferredLocked(err error)
}

// A Sink is the receiving side of a transfer. It lives inside its Receiver,
// and can be used again once the transfer has ended.
type Sink struct {
	Descriptor
	transfers *Transfers
	receiver  Receiver
	pulling   bool
	dst       Buffers
	got       spans
}

var errAnnouncedTwice = fault.Violation("a payload was announced twice")

// ExpectLocked starts on an announced payload. Unless it is declined, receiver hears how it ends.
func (t *Transfers) ExpectLocked(sink *Sink, d Descriptor, receiver Receiver) error {
	if t.sinks[d.ID] != nil {
		return errAnnouncedTwice
	}
	*sink = Sink{Descriptor: d, transfers: t, receiver: receiver, got: sink.got[:0]}
	t.sinks[d.ID] = sink
	return nil
}

// RefuseLocked answers an announced payload in place of ExpectLocked.
func (t *Transfers) RefuseLocked(d Descriptor, verdict wire.Verdict) error {
	if t.sinks[d.ID] != nil {
		return errAnnouncedTwice
	}
	t.answer(d.ID, verdict)
	return nil
}

// DeclineLocked gives up an expected payload that has not ended. Nothing more is written to its place.
func (s *Sink) DeclineLocked(verdict wire.Verdict) {
	t, id := s.transfers, s.ID
	s.forget()
	t.answer(id, verdict)
}

func (t *Transfers) answer(id uint64, verdict wire.Verdict) {
	var body [8]byte
	t.session.ControlLocked(wire.Done, id, wire.AppendWords(body[:0], uint64(verdict)), nil)
}

// PullLocked asks for the payload, to be written at the start of dst. The
// receiver may hear of the end before this returns.
func (s *Sink) PullLocked(dst Buffers) {
	s.pulling, s.dst = true, dst
	if s.Size == 0 {
		s.completeLocked()
		return
	}
	s.pullMissing()
}

func (s *Sink) pullMissing() {
	for gap := range s.got.gaps(s.Size) {
		var body [16]byte
		s.transfers.session.ControlLocked(wire.Pull, s.ID, wire.AppendWords(body[:0], uint64(gap.from), uint64(gap.to-gap.from)), nil)
	}
}

// LaneLost implements session.Bulk.
func (t *Transfers) LaneLost() {
	for _, sink := range t.sinks {
		if sink.pulling && !sink.completeIfWhole() {
			sink.pullMissing()
		}
	}
}

// CopyInstead implements session.Bulk.
func (t *Transfers) CopyInstead(id, offset uint64, length int) {
	var body [24]byte
	t.session.ControlLocked(wire.Pull, id, wire.AppendWords(body[:0], offset, uint64(length), 1), nil)
}

// Place implements session.Bulk.
func (t *Transfers) Place(id, offset uint64, length int) ([]byte, error) {
	sink := t.sinks[id]
	if sink == nil {
		return nil, nil
	}
	if !sink.pulling || offset+uint64(length) > uint64(sink.Size) {
		return nil, fault.Violation("a chunk that was not asked for")
	}
	return sink.dst.At(int(offset), length), nil
}

// Size implements session.Bulk.
func (t *Transfers) Size(id uint64) int {
	if sink := t.sinks[id]; sink != nil {
		return sink.Size
	}
	return 0
}

// Landed implements session.Bulk.
func (t *Transfers) Landed(id, offset uint64, length int) error {
	sink := t.sinks[id]
	if err := sink.got.add(span{int(offset), int(offset) + length}); err != nil {
		return err
	}
	sink.completeIfWhole()
	return nil
}

// completeIfWhole waits for a card that is reading a chunk which has also come another way.
func (s *Sink) completeIfWhole() bool {
	whole := len(s.got) > 0 && s.got[0] == span{0, s.Size} && !s.transfers.session.ReadingLocked(s.ID)
	if whole {
		s.completeLocked()
	}
	return whole
}

func (s *Sink) completeLocked() {
	s.transfers.answer(s.ID, wire.Accepted)
	s.finishLocked(nil)
}

func (s *Sink) finishLocked(err error) {
	receiver := s.receiver
	s.forget()
	receiver.TransferredLocked(err)
}

func (s *Sink) forget() {
	s.transfers.session.StopReadingLocked(s.ID)
	delete(s.transfers.sinks, s.ID)
	s.transfers, s.receiver, s.dst = nil, nil, Buffers{}
}
