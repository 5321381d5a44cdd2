package core

import (
	"sync/atomic"
	"testing"
	"time"
)

// A caller who polls for itself takes one frame a call. Other classes must not wait behind its backlog.
func TestSlowTagReceiverDoesNotHoldUpOtherClasses(t *testing.T) {
	eachLane(t, func(t *testing.T, p pair) {
		const backlog = 5000
		ctx := soon(t)
		region := p.server.Register(make([]byte, 8))
		defer region.Close()
		var taken atomic.Int64
		var hurry atomic.Bool
		leased, done := make(chan struct{}), make(chan error, 1)
		go func() {
			var err error
			for buffer := make([]byte, 8); err == nil && taken.Load() < backlog; {
				_, err = p.in.RecvTag(ctx, 1, ExactTag, buffer)
				if n := taken.Add(1); n == 100 {
					close(leased)
				} else if n > 100 && !hurry.Load() {
					for start := time.Now(); time.Since(start) < 500*time.Microsecond; {
					}
				}
			}
			done <- err
		}()
		for range backlog {
			must(t, p.out.SendTag(ctx, 1, payload(0, 8)))
		}
		receive(t, leased)
		must(t, p.out.Get(ctx, region.Key(CanRead), 0, make([]byte, 8)))
		if n := taken.Load(); n > backlog-100 {
			t.Errorf("the get waited until %d of %d tags had been received", n, backlog)
		}
		hurry.Store(true)
		must(t, receive(t, done))
	})
}

func TestHandlerSeesNoGapWhenTheSessionEnds(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		var sizes []int
		p.server.Handle(9, func(m Message) { sizes = append(sizes, len(m.Payload)) })
		unblock := block(t, p)
		// The receiver pulls two large payloads ahead of their turn, and not the third.
		must(t, p.out.Send(soon(t), 9, nil, payload(0, 2<<20)))
		must(t, p.out.Send(soon(t), 9, nil, payload(0, 3<<20)))
		window := p.out.Window(2)
		must(t, window.Send(soon(t), 9, nil, payload(0, 4<<20)))
		must(t, window.Send(soon(t), 9, nil, payload(0, 5)))
		must(t, p.out.session.Flush(soon(t)))
		p.out.session.End(errCut)
		wantError(t, window.Wait(soon(t)), "cut by the test", ErrOutcomeUnknown)
		receive(t, p.in.Done())
		unblock()
		must(t, p.server.Close())
		if len(sizes) != 2 {
			t.Fatalf("handled payloads of %v bytes", sizes)
		}
	})
}
