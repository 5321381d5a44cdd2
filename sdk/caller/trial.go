package caller

import (
	"errors"
	"fmt"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// Try asks each hook that the guest fills about the standard situations, and
// returns the guest's manifest or the first failure.
func (g Guest) Try() (abi.Manifest, error) {
	m, err := g.Describe()
	if err != nil {
		return m, fmt.Errorf("it cannot describe itself: %w", err)
	}
	if len(m.HookNames()) == 0 {
		return m, errors.New("it fills no hook; call sdk.Register with Select, Retry or Reconfigure set, from init and not from main")
	}
	for _, s := range situation.Endpoints() {
		plan := sdk.BestPlan("a trial", s.Input.Lanes)
		if m.Fills(abi.Select) {
			if plan, err = g.Select(s.Input); err != nil {
				return m, trialError(abi.Select, s.Name, err)
			}
		}
		if m.Fills(abi.Reconfigure) {
			if _, err := g.Reconfigure(situation.Tick(s.Input, plan)); err != nil {
				return m, trialError(abi.Reconfigure, s.Name, err)
			}
		}
	}
	if m.Fills(abi.Retry) {
		for _, s := range situation.Failures() {
			if _, err := g.Retry(s.Input); err != nil {
				return m, trialError(abi.Retry, s.Name, err)
			}
		}
	}
	return m, nil
}

func trialError(hook abi.Hook, name string, err error) error {
	return fmt.Errorf("its %s hook must handle %s, but failed: %w", hook, name, err)
}
