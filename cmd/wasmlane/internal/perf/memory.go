package perf

import (
	"cmp"
	"context"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

// Each sender has slots of its own in the server's region. Accesses in flight
// have no order, so --verify goes in laps of at most one access to each slot.
// Every lap has new bytes, which shows up an access that came early, late or never.

func putBwClient(ctx context.Context, t *trial) (runner, error) {
	return t.rate(each(t.Senders, func(i int) sender {
		window, key, src, remote, done := t.ep.Window(t.Window), t.Key, t.newSource(i), t.layout().cursor(i), t.countHere(i)
		t.register(src.ring)
		put := func(ctx context.Context, n int) error {
			for range n {
				if err := window.Put(ctx, key, remote.advance(), src.next()); err != nil {
					return err
				}
			}
			done.Received += uint64(n)
			return nil
		}
		if !t.Verify {
			return sender{put, window.Wait}
		}
		return sender{send: inLaps(t.layout().slots, func(ctx context.Context, n int) error {
			written := span{sender: i, first: done.Received, count: n}
			if err := drained(window, put)(ctx, n); err != nil {
				return err
			}
			return t.ask(ctx, written, done)
		})}
	})), t.mapRegion(ctx)
}

// register spares an RDMA card from pinning the buffers for each access. No peer gets a key.
func (t *trial) register(buffers *ring) {
	region := t.node.Register(buffers.memory)
	t.cleanups = append(t.cleanups, func() { region.Close() })
}

// putBwServer checks in its own memory what a lap has written.
func putBwServer(s *session) error { return s.serveRegion(pattern.Matches) }

func getBwClient(ctx context.Context, t *trial) (runner, error) {
	return t.rate(each(t.Senders, func(i int) sender {
		window, key, buffers, remote, done := t.ep.Window(t.Window), t.Key, t.layout().newRing(), t.layout().cursor(i), t.countHere(i)
		t.register(buffers)
		get := func(ctx context.Context, n int) error {
			for range n {
				if err := window.Get(ctx, key, remote.advance(), buffers.next()); err != nil {
					return err
				}
			}
			return nil
		}
		if !t.Verify {
			return sender{func(ctx context.Context, n int) error {
				done.Received += uint64(n)
				return get(ctx, n)
			}, window.Wait}
		}
		behind := *buffers
		return sender{send: inLaps(t.layout().slots, func(ctx context.Context, n int) error {
			err := t.ask(ctx, span{sender: i, first: done.Received, count: n}, done)
			if err == nil {
				err = drained(window, get)(ctx, n)
			}
			for i := 0; i < n && err == nil; i++ {
				done.take(behind.next())
			}
			return err
		})}
	})), t.mapRegion(ctx)
}

// getBwServer writes what the next lap is to read.
func getBwServer(s *session) error {
	return s.serveRegion(func(slot []byte, sender int, seq uint64) bool {
		pattern.FillPayload(slot, sender, seq)
		return true
	})
}

// serveRegion allocates every sender's slots, and answers a call by visiting those of its span.
func (s *session) serveRegion(visit visitor) error {
	l := s.layout()
	region, err := s.node.Alloc(s.Senders * l.bytes())
	if err != nil {
		return err
	}
	clear(region.Bytes()) // This gives it pages.
	s.Key = region.Key(core.CanAll)
	// The lock keeps the memory from going while a call visits it.
	context.AfterFunc(s.ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		region.Close()
	})
	s.onCall = func(_ context.Context, call core.Call) ([]byte, error) {
		asked, err := parseSpan(call.Request, s.Senders, l.slots)
		s.mu.Lock()
		defer s.mu.Unlock()
		if err := cmp.Or(err, s.ctx.Err()); err != nil {
			return nil, err
		}
		return asked.visit(l, region.Bytes(), visit), nil
	}
	return nil
}

// mapRegion reads a cold region once. A warm-up is too short to meet all of its page faults.
func (t *trial) mapRegion(ctx context.Context) error {
	if !t.Cold {
		return nil
	}
	piece := make([]byte, 1<<20)
	for offset := 0; offset < t.Key.Size(); offset += len(piece) {
		if err := t.ep.Get(ctx, t.Key, offset, piece[:min(len(piece), t.Key.Size()-offset)]); err != nil {
			return err
		}
	}
	return nil
}
