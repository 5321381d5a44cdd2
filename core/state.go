package core

import (
	"context"

	"github.com/wasmlane/wasmlane/internal/progress"
)

// State returns the stage of its life that the endpoint is in.
func (e *Endpoint) State() EndpointState {
	switch {
	case e.session.Err() != nil:
		return EndpointClosed
	case !e.hasPlan():
		return EndpointConnecting
	case !e.session.HasOrderedLane():
		return EndpointResuming
	default:
		return EndpointOpen
	}
}

// States returns the endpoint's state now, and then each change of it. A slow
// reader skips to the latest. The channel is closed after EndpointClosed, or when ctx ends.
func (e *Endpoint) States(ctx context.Context) <-chan EndpointState {
	// Whoever stops reading must not leave the goroutine behind, so it never waits to send.
	states := make(chan EndpointState, 1)
	ticket, last := e.changed.Ticket(), e.State()
	states <- last
	go func() {
		defer close(states)
		for last != EndpointClosed && progress.Sleep(ctx, ticket) == nil {
			ticket = e.changed.Ticket()
			if state := e.State(); state != last {
				select {
				case <-states:
				default:
				}
				states <- state
				last = state
			}
		}
	}()
	return states
}
