package builtin

import (
	"reflect"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func TestSelect(t *testing.T) {
	h := sdktest.New(t, Policy())
	if plan := h.Select(situation.Local(situation.TCP("lo"), situation.SHM())); plan.Ordered != "shm" || plan.Rules != nil {
		t.Errorf("local: %+v", plan)
	}
	quick := situation.TCP("eth2")
	quick.Latency /= 2
	quick.Bandwidth /= 10
	plan := h.Select(situation.Remote(situation.TCP("eth0"), quick, situation.TCP("eth1")))
	want := []sdk.Rule{
		{UpTo: quick.EagerHint, Protocol: sdk.Eager},
		{UpTo: sdk.AnySize, Protocol: sdk.Rendezvous, Bulk: []sdk.Share{{Lane: "tcp/eth0", Weight: 1}, {Lane: "tcp/eth1", Weight: 1}}},
	}
	if plan.Ordered != quick.Name || !reflect.DeepEqual(plan.Rules, want) {
		t.Errorf("remote: %+v", plan)
	}
}

func TestRetry(t *testing.T) {
	h := sdktest.New(t, Policy())
	const giveUp, laterTarget = 0, 99
	for name, c := range map[string]struct {
		in   sdk.RetryInput
		wait time.Duration
	}{
		"first dial":       {sdk.RetryInput{Target: sdk.TargetDial, Attempt: 1}, 2 * time.Millisecond},
		"third dial":       {sdk.RetryInput{Target: sdk.TargetDial, Attempt: 3}, 8 * time.Millisecond},
		"no deadline":      {sdk.RetryInput{Target: sdk.TargetDial, Attempt: 20, Elapsed: 3 * time.Second}, giveUp},
		"deadline":         {sdk.RetryInput{Target: sdk.TargetDial, Attempt: 20, Elapsed: time.Hour, Remaining: time.Hour}, 250 * time.Millisecond},
		"lane":             {sdk.RetryInput{Target: sdk.TargetLane, Attempt: 1 << 31, Elapsed: 1000 * time.Hour}, time.Second},
		"permanent":        {sdk.RetryInput{Target: sdk.TargetLane, Class: sdk.Permanent, Attempt: 1}, giveUp},
		"a later target":   {sdk.RetryInput{Target: laterTarget, Attempt: 1}, 2 * time.Millisecond},
		"that ends in 3 s": {sdk.RetryInput{Target: laterTarget, Attempt: 20, Elapsed: 3 * time.Second}, giveUp},
	} {
		want := sdk.RetryDecision{Action: sdk.Retry, After: c.wait}
		if c.wait == giveUp {
			want.Action = sdk.GiveUp
		}
		if got := h.Retry(c.in); got != want {
			t.Errorf("%s: %+v, want %+v", name, got, want)
		}
	}
}
