// Command policy is a plugin that keeps away from a lane that has often failed,
// and waits patiently for a server. Build it with `wasmlane plugin build`.
package main

import (
	"errors"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
)

var (
	failures int
	patience time.Duration
)

func init() {
	sdk.Register(sdk.Policy{Name: "steady", Start: start, Select: selectSteady, Retry: retryPatiently})
}

func start(in sdk.Start) error {
	var badFailures, badPatience error
	failures, badFailures = in.Params.Int("failures", 3)
	patience, badPatience = in.Params.Duration("patience", time.Minute)
	return errors.Join(badFailures, badPatience, in.Params.Only("failures", "patience"))
}

func selectSteady(in sdk.SelectInput) sdk.Plan {
	steady := sdk.Where(in.Lanes, func(lane sdk.Lane) bool { return int(lane.Failures) < failures })
	sdk.Count("lanes avoided", uint64(len(in.Lanes)-len(steady)))
	return sdk.BestPlan("the best of the steady lanes", steady)
}

func retryPatiently(in sdk.RetryInput) sdk.RetryDecision {
	if in.Target == sdk.TargetDial && in.Elapsed > patience {
		sdk.Log("giving up on", in.Address)
		return sdk.RetryDecision{Action: sdk.GiveUp}
	}
	return sdk.Backoff(in.Attempt, 10*time.Millisecond, 2*time.Second).Jitter(0.5)
}

func main() {} // Never runs: the host calls the hooks.
