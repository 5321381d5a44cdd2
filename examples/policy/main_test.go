package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins/plugintest"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func TestPolicy(t *testing.T) {
	plugintest.Both(t, plugintest.Build(t, "."), func(t *testing.T) {
		t.Run("lanes", testLanes)
		t.Run("retries", testRetries)
		t.Run("parameters", testParameters)
	})
}

func flakySHM() sdk.Lane {
	lane := situation.SHM()
	lane.Failures = 3
	return lane
}

func testLanes(t *testing.T) {
	policy := sdktest.New(t, sdk.Registered())
	policy.Try()
	for _, c := range []struct {
		in   sdk.SelectInput
		want string
	}{
		{situation.Local(situation.TCP("lo"), situation.SHM()), "shm"},
		{situation.Local(situation.TCP("lo"), flakySHM()), "tcp/lo"},
		{situation.Local(flakySHM()), "shm"},
	} {
		if plan := policy.Select(c.in); plan.Ordered != c.want {
			t.Errorf("got %+v, want %s", plan, c.want)
		}
	}
	if got := policy.Counters()["lanes avoided"]; got != 1 {
		t.Errorf("avoided %d lanes, want 1", got)
	}
}

func testRetries(t *testing.T) {
	policy := sdktest.New(t, sdk.Registered())
	for elapsed, want := range map[time.Duration]sdk.RetryAction{30 * time.Second: sdk.Retry, 2 * time.Minute: sdk.GiveUp} {
		if got := policy.Retry(sdk.RetryInput{Target: sdk.TargetDial, Address: "db:7400", Elapsed: elapsed}); got.Action != want {
			t.Errorf("after %v: got %v, want %v", elapsed, got.Action, want)
		}
	}
	if got := policy.Logs(); !slices.Equal(got, []string{"giving up on db:7400"}) {
		t.Errorf("logged %q", got)
	}
}

func testParameters(t *testing.T) {
	policy := sdktest.New(t, sdk.Registered())
	policy.Start(sdk.Start{Params: sdk.Params{"failures": "4"}})
	if plan := policy.Select(situation.Local(situation.TCP("lo"), flakySHM())); plan.Ordered != "shm" {
		t.Errorf("left shm after 3 of 4 failures: %+v", plan)
	}
	if why := policy.Refusal(sdk.Start{Params: sdk.Params{"patience": "long"}}); !strings.Contains(why, "parameter patience") {
		t.Errorf("refused with %q", why)
	}
}
