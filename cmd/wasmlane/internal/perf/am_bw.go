package perf

import (
	"context"

	"github.com/wasmlane/wasmlane/core"
)

// amBwClient sends active messages one way, as fast as they are taken.
func amBwClient(_ context.Context, t *trial) (runner, error) {
	if t.Batch > 1 {
		return t.rate(each(t.Senders, t.batchSender)), nil
	}
	return t.rate(each(t.Senders, t.messageSender)), nil
}

func amBwServer(s *session) error {
	ep, sink := s.ep, s.sink
	s.onMessage = func(m core.Message) {
		if m.Endpoint == ep {
			sink.count(len(m.Payload))
		}
	}
	if s.Verify {
		s.onMessage = func(m core.Message) {
			if m.Endpoint == ep {
				sink.Check(m.Header, m.Payload)
			}
		}
	}
	return nil
}

// messageSender makes a call for each message.
func (t *trial) messageSender(i int) sender {
	src, id := t.newSource(i), t.ID
	return t.windowed(t.Verify, t.layout().slots, func(window *core.Window) sendFunc {
		return func(ctx context.Context, n int) error {
			for range n {
				payload := src.next()
				if err := window.Send(ctx, id, src.header(payload), payload); err != nil {
					return err
				}
			}
			return nil
		}
	})
}

// batchSender makes a blocking call for each batch.
func (t *trial) batchSender(i int) sender {
	src, whole := t.newSource(i), make([]core.Outgoing, t.Batch)
	for i := range whole {
		whole[i].Payload = src.fixed
	}
	return sender{send: func(ctx context.Context, n int) error {
		for ; n > 0; n -= len(whole) {
			batch := whole[:min(n, len(whole))]
			if src.fixed == nil {
				for i := range batch {
					payload := src.rotate()
					batch[i] = core.Outgoing{Header: src.header(payload), Payload: payload}
				}
			}
			if _, err := t.ep.SendBatch(ctx, t.ID, batch); err != nil {
				return err
			}
		}
		return nil
	}}
}
