package perf

import (
	"cmp"
	"context"
	"time"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/control"
	"github.com/wasmlane/wasmlane/core"
)

// amLatClient bounces a message for each sender between the two processes' handlers.
func amLatClient(_ context.Context, t *trial) (runner, error) {
	src, replies := t.newSource(0), t.newSink()
	t.tallies = append(t.tallies, &replies.Tally)
	return func(ctx context.Context, p *phase) error {
		r := &rally{
			id: t.ID, phase: p, source: src, replies: replies, left: p.messages,
			sentAt: make([]time.Duration, min(t.Senders, p.messages)),
			done:   make(chan error, 1),
		}
		t.node.Handle(replyID, r.bounce)
		t.node.Handle(nudgeID, r.open)
		if err := t.ep.Send(ctx, nudgeID, nil, nil); err != nil {
			return err
		}
		failure, err := control.Await(ctx, t.ep, r.done)
		if err == nil {
			p.sent.Add(r.sent)
		}
		return cmp.Or(err, failure)
	}, nil
}

// amLatServer echoes. The client checks the bytes, which have then made both journeys.
func amLatServer(s *session) error {
	s.onMessage = func(m core.Message) {
		if err := m.Reply(replyID, m.Header, m.Payload); err != nil {
			control.Hangup(m.Endpoint, err)
		}
	}
	return nil
}

// A rally is one phase of am_lat. Until it is done, only handlers touch it.
type rally struct {
	id      core.HandlerID
	phase   *phase
	source  *source
	replies *sink
	sent    uint64
	// left is how many more messages may be sent.
	left     int
	inFlight int
	// sentAt has a time for each message in flight. They return in order, so oldest goes round it.
	sentAt []time.Duration
	oldest int
	done   chan error
}

// open sends each sender's first message.
func (r *rally) open(m core.Message) {
	for i := range r.sentAt {
		r.sentAt[i] = r.phase.now()
		if !r.send(&m) {
			return
		}
	}
}

// bounce answers first, so that its bookkeeping overlaps the next journey. The
// time from one answer to the next is a whole round trip.
func (r *rally) bounce(m core.Message) {
	if r.inFlight == 0 {
		return
	}
	if r.left > 0 && !r.send(&m) {
		return
	}
	now := r.phase.now()
	r.phase.times.record(now-r.sentAt[r.oldest], 2)
	r.sentAt[r.oldest] = now
	if r.oldest++; r.oldest == len(r.sentAt) {
		r.oldest = 0
	}
	r.replies.take(m.Header, m.Payload)
	if now >= r.phase.duration {
		r.left = 0
	}
	if r.inFlight--; r.inFlight == 0 {
		r.done <- nil
	}
}

// send sends the next message, or ends the rally with the error.
func (r *rally) send(m *core.Message) bool {
	payload := r.source.next()
	if err := m.Reply(r.id, r.source.header(payload), payload); err != nil {
		r.inFlight = 0
		r.done <- err
		return false
	}
	r.left--
	r.inFlight++
	r.sent++
	return true
}
