package digest

import (
	"errors"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

func ids(endpoints []Endpoint) (ids []uint64) {
	for _, e := range endpoints {
		ids = append(ids, e.ID)
	}
	return ids
}

func TestTroubleAndTrafficComeFirst(t *testing.T) {
	s := &monitor.Sample{Taken: time.Now()}
	for id := range uint64(1000) {
		s.Snapshot.Endpoints = append(s.Snapshot.Endpoints, core.EndpointSnapshot{
			ID: id, State: core.EndpointOpen, Lanes: []core.LaneSnapshot{{State: core.LaneUp}},
		})
		s.Rates = append(s.Rates, make([]monitor.Rate, 1))
	}
	s.Snapshot.Endpoints[0].State = core.EndpointClosed
	s.Rates[700][0].Received = 1
	s.Snapshot.Endpoints[800].Lanes[0].State = core.LaneDown
	s.Snapshot.Endpoints[900].State = core.EndpointResuming

	if got := ids(Notable(Endpoints(s), 4)); !slices.Equal(got, []uint64{1, 700, 800, 900}) {
		t.Errorf("notable: %v", got)
	}
	if got, want := HealthOf(s), (Health{Bad, "1 endpoint without a working lane · 1 lane down · 998 endpoints open"}); got != want {
		t.Errorf("health: %v", got)
	}
	for text, want := range map[string][]uint64{
		"": {900, 800, 1}, "sort=-receiving": {700, 0, 1}, "sort=+-ID+&page=2": {949, 948, 947},
		"state=Trouble&sort=id": {800, 900}, "state=busy": {700}, "state=closed&page=99": {0}, "q=nobody": nil,
	} {
		query, _ := url.ParseQuery(text)
		search, err := ParseSearch(query)
		got := ids(search.Run(Endpoints(s)).Endpoints)
		if again, _ := ParseSearch(search.Values()); err != nil || again != search || !slices.Equal(got[:min(len(got), 3)], want) {
			t.Errorf("%q found %v, %v", text, got, err)
		}
	}
}

// member is the node of one of four ranks, which has waited that long.
func member(rank int, waited time.Duration, waitingFor ...int) *monitor.Sample {
	now := time.Now()
	return &monitor.Sample{Taken: now, Snapshot: core.Snapshot{Time: now, Groups: []core.GroupSnapshot{{
		Name: "world", Rank: rank, Members: make([]core.GroupMember, 4), Collective: "barrier", Since: now.Add(-waited), WaitingFor: waitingFor,
	}}}}
}

func TestGroupsNameTheRankAtFault(t *testing.T) {
	const long = time.Minute
	silent, failed := member(1, long, 0), member(0, 0)
	silent.Silence, failed.Snapshot.Groups[0].Failure = errors.New("gone"), "rank 2 died"
	for want, nodes := range map[string][]*monitor.Sample{
		"No rank is held up": {member(0, time.Millisecond, 1), member(1, time.Millisecond, 0)},
		"Waiting for rank 3, with ranks 0–2 held up in barrier":                          {member(0, long, 1), member(2, long, 3), member(1, long, 2)},
		"Waiting for rank 1, with rank 0 held up in barrier":                             {member(0, long, 1, -1, 99), silent, member(77, long, 2)},
		"Every rank that is waited for waits itself, with ranks 0, 1 held up in barrier": {member(0, long, 1), member(1, long, 0)},
		"Failed: rank 2 died": {member(1, long, 2), failed},
	} {
		if groups := Groups(nodes); len(groups) != 1 || groups[0].Text != want {
			t.Errorf("got %+v, want %q", groups, want)
		}
	}
}

func TestLongRankListIsCutShort(t *testing.T) {
	if got := RankList([]int{20, 0, 1, 2, 4, 6, 8, 10, 12, 14, 16, 18}); got != "ranks 0–2, 4, 6, 8, 10, 12, 14, 16 and 2 more" {
		t.Errorf("got %q", got)
	}
}
