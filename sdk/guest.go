package sdk

import (
	"errors"

	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/internal/ambient"
)

var registered Policy

// Register makes p the module's policy. Call it from an init function: the host
// never runs main.
func Register(p Policy) { registered = p }

// Registered returns the policy that was given to Register, for its tests.
func Registered() Policy { return registered }

// Manifest returns p's name and hooks as the ABI states them.
func (p *Policy) Manifest() abi.Manifest {
	m := abi.Manifest{Name: p.Name, Hooks: 1 << abi.Counters}
	if p.Select != nil {
		m.Hooks |= 1 << abi.Select
	}
	if p.Retry != nil {
		m.Hooks |= 1 << abi.Retry
	}
	if p.Reconfigure != nil {
		m.Hooks |= 1 << abi.Reconfigure
	}
	if p.Start != nil {
		m.Hooks |= 1 << abi.Start
	}
	if p.Save != nil {
		m.Hooks |= 1 << abi.Save
	}
	return m
}

// Answer is the guest side of one ABI call: it decodes input, runs the hook and
// appends the encoded answer to buf.
func (p *Policy) Answer(hook abi.Hook, input, buf []byte) ([]byte, error) {
	r, w := abi.Reader(input), abi.Writer(buf)
	switch {
	case hook == abi.Describe:
		manifest := p.Manifest()
		manifest.Code(&w)
	case hook == abi.Select && p.Select != nil:
		var in SelectInput
		if in.Code(&r); r.Err() == nil {
			plan := p.Select(in)
			plan.Code(&w)
		}
	case hook == abi.Retry && p.Retry != nil:
		var in RetryInput
		if in.Code(&r); r.Err() == nil {
			decision := p.Retry(in)
			decision.Code(&w)
		}
	case hook == abi.Reconfigure && p.Reconfigure != nil:
		var in ReconfigureInput
		if in.Code(&r); r.Err() == nil {
			var answer ReconfigureAnswer
			answer.Plan, answer.Changed = p.Reconfigure(in)
			answer.Code(&w)
		}
	case hook == abi.Start && p.Start != nil:
		var in Start
		if in.Code(&r); r.Err() == nil {
			var answer abi.StartAnswer
			if err := p.Start(in); err != nil {
				answer = abi.StartAnswer{Refused: true, Reason: err.Error()}
			}
			answer.Code(&w)
		}
	case hook == abi.Save && p.Save != nil:
		answer := abi.SaveAnswer{State: string(p.Save())}
		answer.Code(&w)
	case hook == abi.Counters:
		answer := abi.CountersAnswer{Counts: ambient.TakeCounts()}
		answer.Code(&w)
	default:
		return nil, errors.New("the policy does not fill the " + hook.String() + " hook")
	}
	return w.Bytes(), r.Err()
}
