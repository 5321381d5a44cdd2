// Command policy is a plugin that keeps away from a lane that has often failed,
// and waits patiently for a server. Build it with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o policy.wasm ./examples/policy
package main

import (
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
)

func init() {
	sdk.Register(sdk.Policy{Name: "steady", Select: selectSteady, Retry: retryForAMinute})
}

func selectSteady(in sdk.SelectInput) sdk.Plan {
	flaky := func(lane sdk.Lane) bool { return lane.Failures >= 3 }
	if steady := slices.DeleteFunc(slices.Clone(in.Lanes), flaky); len(steady) > 0 {
		return sdk.BestPlan("the best of the steady lanes", steady)
	}
	return sdk.BestPlan("every lane has failed often", in.Lanes)
}

func retryForAMinute(in sdk.RetryInput) sdk.RetryDecision {
	if in.Target == sdk.TargetDial && in.Elapsed > time.Minute {
		return sdk.RetryDecision{Action: sdk.GiveUp}
	}
	return sdk.Backoff(in.Attempt, 10*time.Millisecond, 2*time.Second)
}

func main() {} // Never runs: the host calls the hooks.
