package core

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric/memory"
)

func TestStatesFollowAnEndpointsLife(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		board := newSwitchboard()
		p := board.join(t, Config{}, Config{}, linkA)
		subscriptions := []<-chan EndpointState{p.out.States(t.Context()), p.in.States(t.Context())}
		want := func(state EndpointState) {
			t.Helper()
			for side, states := range subscriptions {
				if got := receive(t, states); got != state {
					t.Fatalf("side %d is %q, want %q", side, got, state)
				}
			}
		}
		want(EndpointOpen)
		board.set((*memory.Wire).Cut, linkA)
		want(EndpointResuming)
		board.set(nil, linkA)
		want(EndpointOpen)
		must(t, p.out.Close())
		want(EndpointClosed)
		want("")
	})
}

func TestStatesSkipToTheLatestAndEnd(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		board := newSwitchboard()
		p := board.join(t, Config{}, Config{}, linkA)
		ctx, cancel := context.WithCancel(t.Context())
		unread, abandoned := p.out.States(t.Context()), p.out.States(ctx)
		cancel()
		synctest.Wait()
		board.set((*memory.Wire).Cut, linkA)
		time.Sleep(time.Minute)
		for name, c := range map[string]struct {
			states <-chan EndpointState
			want   EndpointState
		}{"unread": {unread, EndpointClosed}, "abandoned": {abandoned, EndpointOpen}, "late": {p.out.States(t.Context()), EndpointClosed}} {
			if got := []EndpointState{receive(t, c.states), receive(t, c.states)}; !slices.Equal(got, []EndpointState{c.want, ""}) {
				t.Errorf("%s: %q", name, got)
			}
		}
	})
}

func TestLosingOneOfTwoLanesIsNoChangeOfState(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		board := newSwitchboard()
		p := board.join(t, Config{}, Config{}, linkA, linkB)
		states := p.out.States(t.Context())
		receive(t, states)
		board.set((*memory.Wire).Cut, linkA)
		awaitOrdered(t, p.out, "memory/"+linkB)
		if time.Sleep(time.Minute); len(states) != 0 {
			t.Errorf("the endpoint became %s", <-states)
		}
	})
}
