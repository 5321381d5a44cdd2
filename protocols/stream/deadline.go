package stream

import (
	"context"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A deadline is a context that ends when a time passes, where the time can be
// moved, also under a call that waits. It makes a new context only after one has ended.
type deadline struct {
	current atomic.Pointer[context.Context]

	mu     sync.Mutex
	cancel context.CancelCauseFunc
	at     time.Time
	timer  *time.Timer
	closed bool
}

func (d *deadline) init() {
	ctx, cancel := context.WithCancelCause(context.Background())
	d.cancel = cancel
	d.current.Store(&ctx)
}

func (d *deadline) context() context.Context { return *d.current.Load() }

// set reports false after close.
func (d *deadline) set(at time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return false
	}
	if d.at = at; d.context().Err() != nil {
		d.init()
	}
	d.scheduleLocked()
	return true
}

func (d *deadline) scheduleLocked() {
	if d.at.IsZero() {
		if d.timer != nil {
			d.timer.Stop()
		}
		return
	}
	switch left := time.Until(d.at); {
	case left <= 0:
		d.cancel(os.ErrDeadlineExceeded)
	case d.timer == nil:
		d.timer = time.AfterFunc(left, d.check)
	default:
		d.timer.Reset(left)
	}
}

// check looks at the time again, since it may have been moved as the timer fired.
func (d *deadline) check() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.scheduleLocked()
}

func (d *deadline) close() {
	d.set(time.Time{})
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	d.cancel(net.ErrClosed)
}
