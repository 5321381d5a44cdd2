package plugins

import (
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// Select returns a plan that passes Check for in.Lanes, which must not be empty,
// and the name of the policy that made it.
func (h *Host) Select(in sdk.SelectInput) (plan sdk.Plan, by string) {
	by, answered := h.ask(abi.Select, func(g caller.Guest) (err error) {
		plan, err = g.Select(in)
		return err
	})
	if !answered {
		return native.Select(in), builtinName
	}
	return plan, by
}

// Reconfigure returns a new plan that passes Check, or else in.Plan and false.
// Only the policy in force can change a plan, so no other undoes its Select.
func (h *Host) Reconfigure(in sdk.ReconfigureInput) (plan sdk.Plan, by string, changed bool) {
	var answer sdk.ReconfigureAnswer
	by, answered := h.ask(abi.Reconfigure, func(g caller.Guest) (err error) {
		answer, err = g.Reconfigure(in)
		return err
	})
	if !answered {
		return in.Plan, builtinName, false
	}
	return answer.Plan, by, answer.Changed
}

// Retry returns a decision that passes Check.
func (h *Host) Retry(in sdk.RetryInput) (decision sdk.RetryDecision) {
	_, answered := h.ask(abi.Retry, func(g caller.Guest) (err error) {
		decision, err = g.Retry(in)
		return err
	})
	if !answered {
		return native.Retry(in)
	}
	return decision
}

// ask returns the name of the plugin that answered the question, if one did.
func (h *Host) ask(hook abi.Hook, question func(caller.Guest) error) (by string, answered bool) {
	h.asking.Lock()
	by, failures := h.askLocked(hook, question)
	h.asking.Unlock()
	if h.report != nil {
		for _, err := range failures {
			h.report(err)
		}
	}
	return by, by != ""
}

func (h *Host) askLocked(hook abi.Hook, question func(caller.Guest) error) (by string, failures []error) {
	current := h.current.Load()
	if current.module == nil {
		current.calls.Add(1)
		return "", nil
	}
	for _, p := range [...]*policy{current, h.lastGood} {
		if p == nil || !p.manifest.Fills(hook) {
			break
		}
		answered, err := p.ask(hook, question)
		if answered {
			return p.info.Name, failures
		}
		if err != nil {
			failures = append(failures, err)
		}
		if hook == abi.Reconfigure {
			break
		}
	}
	return "", failures
}
