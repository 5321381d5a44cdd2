// Package sdktest is the harness for a policy's tests. Inputs and answers pass
// through the ABI's encoding and the host's checks. Package situation has inputs
// to start from.
//
// Under `go test` the policy runs natively, with no budget. Under `wasmlane
// plugin test` or plugintest.Both, the same tests then ask the built module, in
// the real sandbox. So a test should learn of the policy only through its
// harness, and a policy should set its globals in Start: natively they outlive
// an instance.
package sdktest

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// A Harness asks one policy, and fails its test on an answer that a host would
// not use. Call it from the test's goroutine.
type Harness struct {
	t      testing.TB
	policy sdk.Policy
	*load
}

// A load is what lasts from one Start to the next.
type load struct {
	instance
	begin    sdk.Start
	manifest abi.Manifest
	totals   caller.Totals
	lines    []string
}

// New returns a harness for p, which is usually sdk.Registered(). Unless Start
// comes first, the first question starts p with no parameters.
func New(t testing.TB, p sdk.Policy) Harness {
	h := Harness{t, p, &load{}}
	t.Cleanup(h.stop)
	return h
}

// Start loads the policy anew, with empty counters and log.
func (h Harness) Start(in sdk.Start) {
	h.t.Helper()
	h.check(h.start(in))
}

// Refusal returns why the policy refuses to start with in, and fails the test
// if it does start.
func (h Harness) Refusal(in sdk.Start) string {
	h.t.Helper()
	if err := h.start(in); err != nil {
		return err.Error()
	}
	h.t.Fatalf("policy: it started with %v", in.Params)
	return ""
}

// Swap replaces the policy with itself, and hands on its state as a host does.
func (h Harness) Swap(params sdk.Params) {
	h.t.Helper()
	h.Start(sdk.Start{Params: params, State: h.Save(), Previous: h.policy.Name})
}

// Try puts the policy through the trial that a host holds when it loads one,
// and then starts it anew.
func (h Harness) Try() {
	h.t.Helper()
	h.ask(func(g caller.Guest) error {
		m, err := g.Try()
		if err == nil && m.Fills(abi.Start) {
			err = g.Trial(m)
		}
		return err
	})
	h.Start(h.begin)
}

// Select returns the policy's plan.
func (h Harness) Select(in sdk.SelectInput) (plan sdk.Plan) {
	h.t.Helper()
	h.ask(func(g caller.Guest) (err error) {
		plan, err = g.Select(in)
		return err
	})
	return plan
}

// Retry returns the policy's decision.
func (h Harness) Retry(in sdk.RetryInput) (decision sdk.RetryDecision) {
	h.t.Helper()
	h.ask(func(g caller.Guest) (err error) {
		decision, err = g.Retry(in)
		return err
	})
	return decision
}

// Reconfigure returns the plan in force after the tick, and whether it is new.
func (h Harness) Reconfigure(in sdk.ReconfigureInput) (sdk.Plan, bool) {
	h.t.Helper()
	var answer sdk.ReconfigureAnswer
	h.ask(func(g caller.Guest) (err error) {
		answer, err = g.Reconfigure(in)
		return err
	})
	return answer.Plan, answer.Changed
}

// Save returns the state that the policy would leave to its successor.
func (h Harness) Save() (state []byte) {
	h.t.Helper()
	h.ask(func(g caller.Guest) (err error) {
		if h.manifest.Fills(abi.Save) {
			state, err = g.Save()
		}
		return err
	})
	return state
}

// Counters returns what the policy has counted since it started.
func (h Harness) Counters() map[string]uint64 { return maps.Clone(h.totals) }

// Logs returns the lines that the policy has logged since it started.
func (h Harness) Logs() []string { return slices.Clone(h.lines) }

func (h Harness) start(in sdk.Start) (err error) {
	h.stop()
	*h.load = load{begin: in}
	defer func() {
		if err != nil {
			h.stop()
		}
	}()
	printLine := func(line string) { h.lines = append(h.lines, line) }
	if socket := os.Getenv(caller.TestHostEnv); socket == "" {
		h.instance = nativeInstance(h.policy, printLine)
	} else if h.instance, err = wasmInstance(socket, printLine); err != nil {
		return err
	}
	if h.manifest, err = h.guest.Describe(); err != nil {
		return err
	}
	if h.manifest.Name != h.policy.Name {
		return fmt.Errorf("the harness is for %q, but the module under test registers %q", h.policy.Name, h.manifest.Name)
	}
	if err := h.guest.Start(h.manifest, in); err != nil {
		return err
	}
	return h.collect()
}

func (h Harness) stop() {
	if h.guest != nil {
		h.close()
		h.instance = instance{}
	}
}

func (h Harness) ask(question func(caller.Guest) error) {
	h.t.Helper()
	var err error
	if h.guest == nil {
		err = h.start(h.begin)
	}
	if err == nil {
		err = question(h.guest)
	}
	if err == nil {
		err = h.collect()
	}
	h.check(err)
}

func (h Harness) collect() error {
	if !h.manifest.Fills(abi.Counters) {
		return nil
	}
	return h.guest.Collect(&h.totals)
}

func (h Harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("policy: %v", err)
	}
}
