package monitor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// A steady node has long been sending 1,000 bytes a second and receiving 3,000.
type steady struct{ start time.Time }

func newSteady() steady { return steady{time.Now().Add(-time.Hour)} }

func (s steady) Snapshot() core.Snapshot {
	n := uint64(time.Since(s.start).Milliseconds())
	return core.Snapshot{
		Totals:    core.Totals{Lanes: []core.LaneTotals{{Name: "shm", BytesSent: n, BytesReceived: 3 * n}}},
		Endpoints: []core.EndpointSnapshot{{ID: 1, Lanes: []core.LaneSnapshot{{Name: "shm", BytesSent: n, BytesReceived: 3 * n}}}},
	}
}

var steadyRate = Rate{Sent: 1000, Received: 3000}

func TestHistoryCoversTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(newSteady())
		round := m.After(time.Now())
		if got := round.Nodes[0].Rates[0][0]; got != steadyRate {
			t.Errorf("the first sample's rate is %+v", got)
		}
		for range 1000 {
			time.Sleep(time.Until(round.Due()))
			round = m.After(round.Taken)
		}
		if got := round.Taken.Sub(round.Nodes[0].History[0].From); got != Window {
			t.Errorf("the history reaches back %v", got)
		}
		time.Sleep(time.Minute)
		if now := m.After(time.Now()).Nodes[0].Latest(); now.To.Sub(now.From) != baselineGap || now.Bytes() != steadyRate {
			t.Errorf("after a break the present is %+v", now)
		}
		time.Sleep(Window)
		if history := m.After(time.Now()).Nodes[0].History; len(history) != 1 {
			t.Errorf("after a long break the history is %+v", history)
		}
	})
}

func TestHistoryIsKeptWithNobodyLooking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(newSteady())
		go m.KeepHistory(t.Context())
		time.Sleep(time.Minute + time.Second)
		if n := len(m.After(time.Now()).Nodes[0].History); n != 31 {
			t.Errorf("a minute left %d spans", n)
		}
	})
}

func TestSnapshotsAreSharedAndSpaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(newSteady())
		asked := time.Now()
		first := m.After(asked)
		if m.After(asked) != first {
			t.Error("a sample that was new enough was not shared")
		}
		if gap := m.After(first.Taken).Taken.Sub(first.Taken); gap != minGap {
			t.Errorf("an eager caller got samples %v apart", gap)
		}
	})
}

func TestRatesFollowEndpointsAndLanes(t *testing.T) {
	lane := func(name string, sent uint64) core.LaneSnapshot {
		return core.LaneSnapshot{Name: name, BytesSent: sent}
	}
	before := &Sample{Taken: time.Unix(10, 0), Snapshot: core.Snapshot{Endpoints: []core.EndpointSnapshot{
		{ID: 1, Lanes: []core.LaneSnapshot{lane("tcp", 9000)}},
		{ID: 2, Lanes: []core.LaneSnapshot{lane("tcp", 100)}},
		{ID: 3, Lanes: []core.LaneSnapshot{lane("tcp", 500)}},
	}}}
	snapshot := core.Snapshot{
		Policy: core.PolicyInfo{Swaps: 1},
		Totals: core.Totals{Errors: map[string]uint64{"temporary": 3, "permanent": 1}, Messages: core.MessageCounts{Sent: 8}},
		Endpoints: []core.EndpointSnapshot{
			{ID: 2, Lanes: []core.LaneSnapshot{lane("shm", 40), lane("tcp", 300)}}, // Gained a lane.
			{ID: 3, Lanes: []core.LaneSnapshot{lane("tcp", 7)}},                    // Ran backwards.
			{ID: 4, Lanes: []core.LaneSnapshot{lane("tcp", 2)}},                    // Is new.
		},
	}
	after := before.next(time.Unix(12, 0), core.Scope{}, snapshot)
	if got, want := slices.Concat(after.Rates...), []Rate{{Sent: 20}, {Sent: 100}, {}, {Sent: 1}}; !slices.Equal(got, want) {
		t.Errorf("the rates are %v, want %v", got, want)
	}
	if span := after.Latest(); !span.Swapped || span.Errors != 2 || span.Messages.Sent != 4 {
		t.Errorf("the span is %+v", span)
	}
	snapshot.Node.Incarnation = "restarted"
	if restarted := before.next(time.Unix(12, 0), core.Scope{}, snapshot); len(restarted.History) > 0 || restarted.Rates[0][0].Sent > 0 {
		t.Errorf("another process's counters gave the rates %v", restarted.Rates)
	}
}

func TestHungNodeDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var hung atomic.Bool
		node := newSteady()
		job := NewJob(ctx, &running, []string{"well", "frail"}, func(ctx context.Context, address string, _ core.Scope) (core.Snapshot, error) {
			if address == "frail" && hung.Load() {
				<-ctx.Done()
			}
			return node.Snapshot(), ctx.Err()
		})
		time.Sleep(2500 * time.Millisecond)
		hung.Store(true)
		time.Sleep(Patience + time.Second)
		round := job.After(time.Now())
		if well := round.Node("well"); well.Silence != nil || time.Since(well.Taken) > time.Second {
			t.Errorf("the other node is at %+v", well)
		}
		if frail := round.Node("frail"); !errors.Is(frail.Silence, context.DeadlineExceeded) || len(frail.Snapshot.Endpoints) != 1 {
			t.Errorf("the hung node is at %+v", frail)
		}
		hung.Store(false)
		time.Sleep(2 * time.Second)
		frail := job.After(time.Now()).Node("frail")
		if frail.Silence != nil || len(frail.History) != 3 || frail.Latest().Bytes() != steadyRate {
			t.Errorf("want the node back, with a gap in its history; got %+v", frail)
		}
	})
}
