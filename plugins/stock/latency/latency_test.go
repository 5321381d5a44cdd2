package latency

import (
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func twoLinks(eth0, eth1 time.Duration) sdk.SelectInput {
	in := situation.Remote(situation.TCP("eth0"), situation.TCP("eth1"))
	in.Lanes[0].RoundTrip, in.Lanes[1].RoundTrip = eth0, eth1
	return in
}

func TestBulkKeepsOffTheQuickestLane(t *testing.T) {
	h, in := sdktest.New(t, Policy()), twoLinks(2*time.Millisecond, time.Millisecond)
	if plan := h.Select(in); plan.Ordered != "tcp/eth1" || len(plan.Rules[1].Bulk) != 1 || plan.Rules[1].Bulk[0].Lane != "tcp/eth0" {
		t.Errorf("isolated: %+v", plan)
	}
	h.Start(sdk.Start{Params: sdk.Params{"isolate": "no"}})
	if plan := h.Select(in); plan.Ordered != "tcp/eth1" || len(plan.Rules[1].Bulk) != 2 {
		t.Errorf("not isolated: %+v", plan)
	}
}

func TestASleepyPeerDoesNotCostSharedMemory(t *testing.T) {
	shm := situation.SHM()
	shm.RoundTrip = time.Second
	if plan := sdktest.New(t, Policy()).Select(situation.Local(situation.TCP("lo"), shm)); plan.Ordered != "shm" || plan.Rules != nil {
		t.Errorf("%+v", plan)
	}
}

func TestMovesOnlyForAClearGain(t *testing.T) {
	h := sdktest.New(t, Policy())
	plan := h.Select(twoLinks(time.Millisecond, 2*time.Millisecond))
	for name, c := range map[string]struct {
		eth0, age time.Duration
		want      string
	}{
		"a little slower":      {2600 * time.Microsecond, time.Minute, "tcp/eth0"},
		"much slower":          {4 * time.Millisecond, time.Minute, "tcp/eth1"},
		"but only just chosen": {4 * time.Millisecond, time.Second, "tcp/eth0"},
	} {
		tick := situation.Tick(twoLinks(c.eth0, 2*time.Millisecond), plan)
		tick.PlanAge = c.age
		if got, _ := h.Reconfigure(tick); got.Ordered != c.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
