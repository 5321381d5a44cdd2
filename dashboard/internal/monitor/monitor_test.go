package monitor

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// steady returns a monitor of a node that has long been sending 1,000 bytes a
// second and receiving 3,000.
func steady() *Monitor {
	start := time.Now().Add(-time.Hour)
	return New(func() core.Snapshot {
		n := uint64(time.Since(start).Milliseconds())
		return core.Snapshot{Endpoints: []core.EndpointSnapshot{
			{ID: 1, Lanes: []core.LaneSnapshot{{Name: "shm", BytesSent: n, BytesReceived: 3 * n}}},
		}}
	})
}

func TestHistoryCoversOnlyUnbrokenWatching(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := steady()
		s := m.After(time.Now())
		if got := s.Rates[0][0]; got != (Rate{Sent: 1000, Received: 3000}) {
			t.Errorf("the first sample's rate is %+v", got)
		}
		for range 500 {
			time.Sleep(time.Until(s.Due()))
			s = m.After(s.Taken)
		}
		if got := s.Taken.Sub(s.History[0].From); got != Window {
			t.Errorf("the history reaches back %v", got)
		}
		time.Sleep(maxGap + time.Second)
		if s = m.After(time.Now()); len(s.History) != 1 || s.Taken.Sub(s.History[0].From) != minGap {
			t.Errorf("after a break the history is %+v", s.History)
		}
	})
}

func TestSnapshotsAreSharedAndSpaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := steady()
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
	after := &Sample{Taken: time.Unix(12, 0), Snapshot: core.Snapshot{
		Policy: core.PolicyInfo{Swaps: 1},
		Endpoints: []core.EndpointSnapshot{
			{ID: 2, Lanes: []core.LaneSnapshot{lane("shm", 40), lane("tcp", 300)}}, // Gained a lane.
			{ID: 3, Lanes: []core.LaneSnapshot{lane("tcp", 7)}},                    // Ran backwards.
			{ID: 4, Lanes: []core.LaneSnapshot{lane("tcp", 2), lane("unused", 0)}}, // Is new.
		},
	}}
	after.measureSince(before)
	span := after.History[0]
	if want := (map[Lane]Rate{{Name: "shm"}: {Sent: 20}, {Name: "tcp"}: {Sent: 101}}); !maps.Equal(span.Lanes, want) {
		t.Errorf("the lanes' rates are %v, want %v", span.Lanes, want)
	}
	if after.Rates[0][1].Sent != 100 || !span.Swapped {
		t.Errorf("rates %v, swapped %v", after.Rates, span.Swapped)
	}
}
