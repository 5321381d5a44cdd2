package core

import (
	"context"
	"net"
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
