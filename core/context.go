package core

import (
	"context"
	"net"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/internal/clock"
)

// closingWith returns a context that ends with ctx, or with net.ErrClosed as its cause when owner does.
func closingWith(ctx, owner context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if owner.Err() != nil {
		cancel(net.ErrClosed)
	}
	unwatch := context.AfterFunc(owner, func() { cancel(net.ErrClosed) })
	return ctx, func() {
		unwatch()
		cancel(nil)
	}
}

// whyOver is context.Cause that does not wait for a deadline's timer. Package net does not either,
// and its "i/o timeout" would be taken for the peer's doing.
func whyOver(ctx context.Context) error {
	if ctx.Err() == nil && clock.Overdue(ctx) {
		return context.DeadlineExceeded
	}
	return context.Cause(ctx)
}

// acquire takes a lock that is a channel of capacity one, unless ctx ends while another holds it.
func acquire(ctx context.Context, lock chan struct{}) bool {
	select {
	case lock <- struct{}{}:
		return true
	default:
	}
	select {
	case lock <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// closeOnce is sync.OnceValue for a Close, which may wait for timers. Later callers wait on
// a channel: on OnceValue's mutex they would stop the clock of testing/synctest.
func closeOnce(shutDown func() error) func() error {
	var begun atomic.Bool
	var err error
	done := make(chan struct{})
	return func() error {
		if !begun.Swap(true) {
			err = shutDown()
			close(done)
		}
		<-done
		return err
	}
}
