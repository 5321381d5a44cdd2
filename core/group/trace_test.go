package group

import (
	"context"
	"slices"
	"testing"
	"time"
)

// waitInMail starts a call that lasts until the group ends.
func waitInMail(t *testing.T, g *Group, op string, peer int) {
	go func() {
		if op == "send" {
			_ = g.Send(context.Background(), peer, make([]byte, 8<<20))
		} else {
			_, _ = g.Recv(context.Background(), peer, nil)
		}
	}()
	eventually(t, "the call to wait", func() bool { waits := g.mailWaits(); return len(waits) == 1 && waits[0].lasted >= tick })
}

func TestARankThatWaitsForAMessageIsNotBlamed(t *testing.T) {
	t.Parallel()
	for op, counterpart := range map[string]string{"send": "receive", "receive": "send"} {
		t.Run(op, func(t *testing.T) {
			t.Parallel()
			world := newWorld(t, 3, timeout(3*time.Second))
			waitInMail(t, world[1], op, 2)
			err := world[0].Barrier(soon(t))
			wantError(t, err, ErrStalled, "rank 2 has not called "+counterpart+" in group world")
			wantError(t, err, ErrStalled, "rank 1 has not called barrier in group world, and waits to "+op)
			if ranks := world[0].failure().Ranks; !slices.Equal(ranks, []int{2}) {
				t.Fatalf("ranks %v are blamed", ranks)
			}
			smaller := derive(t, world[:2], func(g *Group) (*Group, error) { return g.Shrink(soon(t)) })
			all(t, smaller, func(g *Group) error { return checkSum(soon(t), g, 1) })
		})
	}
}

func TestAReceiveAndACollectiveThatWaitForEachOther(t *testing.T) {
	t.Parallel()
	world := newWorld(t, 2, timeout(time.Second))
	waitInMail(t, world[1], "receive", 0)
	wantBlame(t, world[0].Barrier(soon(t)), ErrMismatch, 0, 1)
}

// Rank 1 may be waiting in the other group with another goroutine, so the circle need not be the cause.
func TestACircleStillNamesTheRankThatHasNotCalled(t *testing.T) {
	t.Parallel()
	world := newWorld(t, 2)
	dups := dupAll(t, world)
	go func() { _ = dups[1].Barrier(context.Background()) }() // It waits until the test ends.
	wantError(t, world[0].Barrier(deadlineOnce(t, waiting(world[0], dups[1]))), ErrMismatch, "rank 1 has not called barrier in group world, and waits in group world/1")
}

// The news of a failure can be slower than the answer of a rank that it has already taken out of the collective.
func TestARankThatHasFailedIsNotBlamedForNotCalling(t *testing.T) {
	t.Parallel()
	world := newWorld(t, 3)
	f := world[1].blame(ErrStalled, "has not called", 2)
	early := world[1].job
	early.mu.Lock()
	early.failures.put(f.Group, f)
	early.mu.Unlock()
	world[1].end(f)
	wantBlame(t, world[0].Barrier(soon(t)), ErrStalled, 2)
}
