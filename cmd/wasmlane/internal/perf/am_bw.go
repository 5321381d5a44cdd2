package perf

import (
	"context"

	"github.com/wasmlane/wasmlane/core"
)

// amBwClient sends active messages one way, as fast as they are taken.
func amBwClient(t *trial) func(context.Context, *phase) error {
	senders := make([]sender, t.senders)
	for i := range senders {
		src := t.newSource(i)
		if t.batch > 1 {
			senders[i] = newBatchSender(t, src)
		} else {
			senders[i] = &windowSender{t.ep.Window(t.window), t.id, src, src.overwrites(t.window)}
		}
	}
	return func(ctx context.Context, p *phase) error { return t.stream(ctx, p, senders) }
}

func amBwServer(s *session) func(core.Message) {
	if s.verify {
		return func(m core.Message) {
			if m.Endpoint == s.ep {
				s.Check(m.Header, m.Payload)
			}
		}
	}
	return func(m core.Message) {
		if m.Endpoint == s.ep {
			s.count(m.Payload)
		}
	}
}

// A windowSender makes a call for each message.
type windowSender struct {
	window *core.Window
	id     core.HandlerID
	source *source
	// drain is set when the source has fewer buffers than the window could hold.
	drain bool
}

func (s *windowSender) send(ctx context.Context, n int) error {
	for range n {
		if s.drain && s.source.offset == 0 {
			if err := s.window.Wait(ctx); err != nil {
				return err
			}
		}
		out := s.source.next()
		if err := s.window.Send(ctx, s.id, out.Header, out.Payload); err != nil {
			return err
		}
	}
	return nil
}

func (s *windowSender) finish(ctx context.Context) error { return s.window.Wait(ctx) }

// A batchSender makes a blocking call for each batch.
type batchSender struct {
	ep     *core.Endpoint
	id     core.HandlerID
	source *source
	batch  []core.Outgoing
}

func newBatchSender(t *trial, src *source) *batchSender {
	s := &batchSender{t.ep, t.id, src, make([]core.Outgoing, t.batch)}
	for i := range s.batch {
		s.batch[i].Payload = src.fixed
	}
	return s
}

func (s *batchSender) send(ctx context.Context, n int) error {
	for ; n > 0; n -= len(s.batch) {
		batch := s.batch[:min(n, len(s.batch))]
		if s.source.fixed == nil {
			for i := range batch {
				batch[i] = s.source.rotate()
			}
		}
		if _, err := s.ep.SendBatch(ctx, s.id, batch); err != nil {
			return err
		}
	}
	return nil
}

func (s *batchSender) finish(context.Context) error { return nil }
