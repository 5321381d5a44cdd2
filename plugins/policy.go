package plugins

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/plugins/internal/sandbox"
	"github.com/wasmlane/wasmlane/plugins/stock/builtin"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

const builtinName = "built-in"

var native = builtin.Policy()

// A hook that loops for each of a thousand endpoints must not cost a thousand
// time budgets. So a failure is a debt of restFactor times what it took, which
// the clock pays off, and a hook that owes more than maxDebt is not asked.
const (
	restFactor = 10
	maxDebt    = 2 * restFactor * sandbox.HookTime
)

// A policy is one Load of a module, or the native policy if module is nil.
type policy struct {
	info     Info
	manifest abi.Manifest
	module   *module
	log      *guestLog

	calls, failures atomic.Uint64

	// Host.asking guards these. The instance is nil after a trap.
	instance *sandbox.Instance
	debtPaid [abi.NumHooks]time.Time
}

func nativePolicy(swaps uint64) *policy {
	return &policy{
		info:     Info{Name: builtinName, Source: builtinName, Loaded: time.Now(), Swaps: swaps},
		manifest: native.Manifest(),
	}
}

func (p *policy) start() (err error) {
	p.instance, err = p.module.code.Start(func(line string) { p.log.print(p.info.Name, line) })
	return err
}

func (p *policy) stop() {
	if p != nil && p.instance != nil {
		p.instance.Close()
		p.instance = nil
	}
}

// ask puts a question to the guest and reports whether it got a good answer.
// A resting hook gives neither an answer nor a new error.
func (p *policy) ask(hook abi.Hook, question func(caller.Guest) error) (answered bool, err error) {
	p.calls.Add(1)
	began := time.Now()
	debt := max(p.debtPaid[hook].Sub(began), 0)
	if debt > maxDebt {
		p.failures.Add(1)
		return false, nil
	}
	if err = question(p.call); err == nil {
		return true, nil
	}
	p.failures.Add(1)
	p.debtPaid[hook] = began.Add(debt + restFactor*min(time.Since(began), 2*sandbox.HookTime))
	return false, fmt.Errorf("policy %s: %s hook: %w", p.info.Name, hook, err)
}

// call is the policy's caller.Guest. A guest that was interrupted is in no known
// state, so it is made anew.
func (p *policy) call(hook abi.Hook, input []byte) ([]byte, error) {
	if p.instance == nil {
		if err := p.start(); err != nil {
			return nil, err
		}
	}
	answer, err := p.instance.Call(hook, input)
	if err != nil {
		p.stop()
	}
	return answer, err
}
