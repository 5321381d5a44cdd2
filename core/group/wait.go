package group

import (
	"context"
	"time"
)

// within reports whether one of up to four channels was closed before d had passed.
func within(d time.Duration, channels ...<-chan struct{}) bool {
	var c [4]<-chan struct{}
	copy(c[:], channels)
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-c[0]:
	case <-c[1]:
	case <-c[2]:
	case <-c[3]:
	case <-timer.C:
		return false
	}
	return true
}

// patiently is within for a wait whose end is held against another rank. It takes d in
// steps, so that a pause of this process or of its machine uses up one step and not all of d.
func patiently(d time.Duration, channels ...<-chan struct{}) bool {
	const steps = 20
	for range steps {
		if within(d/steps, channels...) {
			return true
		}
	}
	return false
}

// withPatience is context.WithTimeout, with d taken patiently.
func withPatience(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		patiently(d, ctx.Done())
		cancel()
	}()
	return ctx, cancel
}

// reminders calls remind ever more seldom during a wait of at most timeout, until one of the channels is closed.
func reminders(timeout time.Duration, remind func(), channels ...<-chan struct{}) {
	for waited, next := time.Duration(0), firstLog(timeout); !within(next-waited, channels...); waited, next = next, nextLog(next) {
		remind()
	}
}

// firstLog is how long a wait lasts before it is logged, and nextLog before it is logged again.
func firstLog(timeout time.Duration) time.Duration { return min(timeout/3, 5*time.Second) }
func nextLog(last time.Duration) time.Duration     { return last + min(last, time.Minute) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
