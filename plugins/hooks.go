package plugins

import (
	"github.com/wasmlane/wasmlane/plugins/recording"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// Select returns a plan that passes Check for in.Lanes, which must not be empty,
// and the name of the policy that made it. As for every hook, what the input and
// the answer refer to must stay unchanged, since a shadow reads it later.
func (h *Host) Select(in sdk.SelectInput) (plan sdk.Plan, by string) {
	by, answered := h.ask(in.Endpoint, abi.Select, func(g caller.Guest) (err error) {
		plan, err = g.Select(in)
		return err
	})
	if !answered {
		plan = native.Select(in)
	}
	if h.observed() {
		h.observe(recording.Question{Select: new(in)}, recording.Answer{Plan: plan}, by)
	}
	return plan, by
}

// Reconfigure returns a new plan that passes Check, or else in.Plan and false.
// Only the policy that governs an endpoint can change its plan, so no other undoes its Select.
func (h *Host) Reconfigure(in sdk.ReconfigureInput) (plan sdk.Plan, by string, changed bool) {
	var answer sdk.ReconfigureAnswer
	by, answered := h.ask(in.Endpoint, abi.Reconfigure, func(g caller.Guest) (err error) {
		answer, err = g.Reconfigure(in)
		return err
	})
	if !answered {
		answer = sdk.ReconfigureAnswer{Plan: in.Plan}
	}
	if h.observed() {
		h.observe(recording.Question{Reconfigure: new(in)}, recording.Answer{Plan: answer.Plan}, by)
	}
	return answer.Plan, by, answer.Changed
}

// Retry returns a decision that passes Check, from the policy that governs the
// endpoint, which is zero for a failure that belongs to none.
func (h *Host) Retry(endpoint uint64, in sdk.RetryInput) (decision sdk.RetryDecision) {
	by, answered := h.ask(endpoint, abi.Retry, func(g caller.Guest) (err error) {
		decision, err = g.Retry(in)
		return err
	})
	if !answered {
		decision = native.Retry(in)
	}
	if h.observed() {
		h.observe(recording.Question{Retry: new(in)}, recording.Answer{Retry: decision}, by)
	}
	return decision
}

// ask returns the name of the plugin that answered the question, or that of the
// built-in policy and false if it is left to that.
func (h *Host) ask(endpoint uint64, hook abi.Hook, question func(caller.Guest) error) (by string, answered bool) {
	first, fallback := h.lineup.Load().governing(endpoint)
	if first.native() {
		first.calls.Add(1)
		return builtinName, false
	}
	for _, s := range [...]*seat{first, fallback} {
		if s == nil || s.native() || !s.manifest.Fills(hook) {
			break
		}
		answered, err := s.consult(hook, question)
		switch {
		case answered:
			return s.info.Name, true
		case err != nil && h.options.Report != nil:
			h.options.Report(err)
		case err == nil && s.retired.Load():
			return h.ask(endpoint, hook, question) // The lineup has changed meanwhile.
		}
		if hook == abi.Reconfigure {
			break
		}
	}
	return builtinName, false
}
