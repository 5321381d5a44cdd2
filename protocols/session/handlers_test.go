package session

import (
	"testing"

	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// inline is a protocol that runs a handler for each frame.
type inline struct {
	session *Session
	handled uint64
}

func (p *inline) Receive(wire.Kind, uint64, []byte) error {
	p.session.Unlock()
	p.handled++
	p.session.Resume()
	return nil
}

func (*inline) End(error) {}

func TestJobRunsThoughEveryPollFindsAMessage(t *testing.T) {
	s, lane := stubSession(t)
	messages, ran := &inline{session: s}, false
	s.Register(messages, wire.Message)
	lane.arrive = func() []byte {
		frame := make([]byte, wire.HeaderSize)
		wire.Header{Kind: wire.Message, Position: messages.handled}.Put(frame)
		return frame
	}
	s.rx.jobs.Push(jobFunc(func() { ran = true }))
	for range 10 {
		(*source)(s).Poll(progress.Library)
	}
	if !ran || messages.handled == 0 {
		t.Errorf("the job ran: %v, beside %d messages", ran, messages.handled)
	}
}
