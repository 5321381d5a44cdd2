package caller

import (
	"errors"
	"fmt"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// Try returns the guest's manifest, once each hook that it fills has answered
// the standard situations. A guest with a start hook is only described: its
// answers depend on its parameters, so it needs Start and Trial at each load.
func (g Guest) Try() (abi.Manifest, error) {
	m, err := g.Describe()
	switch {
	case err != nil:
		return m, fmt.Errorf("it cannot describe itself: %w", err)
	case len(m.HookNames()) == 0:
		return m, errors.New("it fills no hook; call sdk.Register with Select, Retry or Reconfigure set, from init and not from main")
	case m.Fills(abi.Start):
		return m, nil
	}
	return m, g.Trial(m)
}

// Trial asks each hook that m lists about the standard situations, and returns
// the first failure.
func (g Guest) Trial(m abi.Manifest) (err error) {
	for _, s := range situation.Endpoints() {
		plan := sdk.BestPlan("a trial", s.Input.Lanes)
		if m.Fills(abi.Select) {
			if plan, err = g.Select(s.Input); err != nil {
				return trialError(abi.Select, s.Name, err)
			}
		}
		if m.Fills(abi.Reconfigure) {
			if _, err := g.Reconfigure(situation.Tick(s.Input, plan)); err != nil {
				return trialError(abi.Reconfigure, s.Name, err)
			}
		}
	}
	if m.Fills(abi.Retry) {
		for _, s := range situation.Failures() {
			if _, err := g.Retry(s.Input); err != nil {
				return trialError(abi.Retry, s.Name, err)
			}
		}
	}
	if m.Fills(abi.Save) {
		if _, err := g.Save(); err != nil {
			return trialError(abi.Save, "a swap", err)
		}
	}
	return nil
}

func trialError(hook abi.Hook, name string, err error) error {
	return fmt.Errorf("its %s hook must handle %s, but failed: %w", hook, name, err)
}
