// Package sdktest runs a policy natively in its tests. Inputs and answers pass
// through the ABI's encoding and the host's checks, but no budget applies.
// Package situation has inputs to start from.
package sdktest

import (
	"testing"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// A Harness asks one policy, and fails its test on an answer that a host would
// not use. Call it from the test's goroutine.
type Harness struct {
	t     testing.TB
	guest caller.Guest
}

// New returns a harness for p, which is usually sdk.Registered().
func New(t testing.TB, p sdk.Policy) Harness {
	return Harness{t, func(hook abi.Hook, input []byte) ([]byte, error) { return p.Answer(hook, input, nil) }}
}

// Try puts the policy through the trial that a host holds when it loads one.
func (h Harness) Try() {
	h.t.Helper()
	_, err := h.guest.Try()
	h.check(err)
}

// Select returns the policy's plan.
func (h Harness) Select(in sdk.SelectInput) sdk.Plan {
	h.t.Helper()
	plan, err := h.guest.Select(in)
	h.check(err)
	return plan
}

// Retry returns the policy's decision.
func (h Harness) Retry(in sdk.RetryInput) sdk.RetryDecision {
	h.t.Helper()
	decision, err := h.guest.Retry(in)
	h.check(err)
	return decision
}

// Reconfigure returns the plan in force after the tick, and whether it is new.
func (h Harness) Reconfigure(in sdk.ReconfigureInput) (sdk.Plan, bool) {
	h.t.Helper()
	answer, err := h.guest.Reconfigure(in)
	h.check(err)
	return answer.Plan, answer.Changed
}

func (h Harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("policy: %v", err)
	}
}
