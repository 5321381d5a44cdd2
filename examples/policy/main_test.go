package main

import (
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/plugintest"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func flakySHM() sdk.Lane {
	lane := situation.SHM()
	lane.Failures = 3
	return lane
}

func TestNative(t *testing.T) {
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
	for elapsed, want := range map[time.Duration]sdk.RetryAction{30 * time.Second: sdk.Retry, 2 * time.Minute: sdk.GiveUp} {
		if got := policy.Retry(sdk.RetryInput{Target: sdk.TargetDial, Elapsed: elapsed}); got.Action != want {
			t.Errorf("after %v: got %v, want %v", elapsed, got.Action, want)
		}
	}
}

func TestAsWasm(t *testing.T) {
	host := plugins.NewHost(plugins.Options{})
	defer host.Close()
	if err := host.Load(t.Context(), plugintest.Build(t, "."), "policy.wasm"); err != nil {
		t.Fatal(err)
	}
	if plan, by := host.Select(situation.Local(situation.TCP("lo"), flakySHM())); plan.Ordered != "tcp/lo" || by != "steady" {
		t.Errorf("%s chose %+v", by, plan)
	}
}
