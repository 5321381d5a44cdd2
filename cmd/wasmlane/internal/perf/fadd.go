package perf

import (
	"context"

	"github.com/wasmlane/wasmlane/core"
)

const wordSize = 8

// faddClient has each sender add 1 to a word of its own, or under --cold to
// one in each cache line. A window does not hand out the values that it fetched,
// so each lap ends with a blocking call, whose value accounts for the whole lap.
func faddClient(ctx context.Context, t *trial) (runner, error) {
	words, lap := t.layout(), stretchMessages
	if !t.Cold {
		words.slots = 1
	}
	switch {
	case t.Window == 1 || t.Verify && t.Cold:
		lap = 1
	case t.Verify:
		lap = t.Window
	}
	return t.rate(each(t.Senders, func(i int) sender {
		window, key, remote, done := t.ep.Window(t.Window), t.Key, words.cursor(i), t.countHere(i)
		add := drained(window, func(ctx context.Context, n int) error {
			for range n {
				if err := window.Atomic64(ctx, key, remote.advance(), core.AtomicAdd, 1); err != nil {
					return err
				}
			}
			return nil
		})
		return sender{send: inLaps(lap, func(ctx context.Context, n int) error {
			if n > 1 {
				if err := add(ctx, n-1); err != nil {
					return err
				}
			}
			old, err := t.ep.Atomic64(ctx, key, remote.advance(), core.AtomicAdd, 1)
			if done.Received += uint64(n); old != (done.Received-1)/uint64(words.slots) {
				done.Corrupted++
			}
			return err
		})}
	})), t.mapRegion(ctx)
}

func faddServer(s *session) error {
	return s.serveRegion(func([]byte, int, uint64) bool { return true })
}
