package plugins

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/plugins/internal/sandbox"
	"github.com/wasmlane/wasmlane/plugins/stock/builtin"
	"github.com/wasmlane/wasmlane/sdk"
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
	// begin is what each instance is started with.
	begin  sdk.Start
	recent recentLines

	// These are written under seat.mu, and read without it.
	calls, failures, traps atomic.Uint64
	spent, slowest         atomic.Int64
	lastFailure            atomic.Pointer[string]

	// seat.mu guards these. The instance is nil after a trap.
	instance *sandbox.Instance
	debtPaid [abi.NumHooks]time.Duration // by cpu.Now
	tried    bool
	tally    tally
}

func nativePolicy() *policy {
	return &policy{
		info:     Info{Name: builtinName, Source: builtinName, Loaded: time.Now()},
		manifest: native.Manifest(),
	}
}

// start makes the policy's instance. Its first call also holds the trial of a
// module whose answers depend on its parameters.
func (p *policy) start() (err error) {
	if !p.tried && p.manifest.Fills(abi.Start) {
		if err := p.try(); err != nil {
			return err
		}
		p.tried = true
	}
	p.instance, err = p.newInstance(p.print)
	return err
}

// try uses an instance of its own, so that the made-up endpoints leave no trace.
func (p *policy) try() error {
	instance, err := p.newInstance(func(string) {})
	if err != nil {
		return err
	}
	defer instance.Close()
	return caller.Guest(instance.Call).Trial(p.manifest)
}

func (p *policy) newInstance(printLine func(string)) (*sandbox.Instance, error) {
	instance, err := p.module.code.Start(printLine)
	if err != nil {
		return nil, err
	}
	if err := caller.Guest(instance.Call).Start(p.manifest, p.begin); err != nil {
		instance.Close()
		return nil, err
	}
	return instance, nil
}

func (p *policy) print(line string) {
	p.recent.add(line)
	p.log.print(p.info.Name, line)
}

// logs returns the last lines that the guest printed, the oldest first.
func (p *policy) logs() []string { return p.recent.list() }

// save returns the state for the policy's successor, or nil.
func (p *policy) save() []byte {
	if !p.manifest.Fills(abi.Save) {
		return nil
	}
	state, err := caller.Guest(p.call).Save()
	if err != nil {
		p.print("its state is lost, because its save hook failed: " + err.Error())
	}
	return state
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
	began := cpu.Now()
	debt := max(p.debtPaid[hook]-began, 0)
	if debt > maxDebt {
		p.failures.Add(1)
		return false, nil
	}
	err = question(p.call)
	took := cpu.Now() - began
	p.spent.Add(int64(took))
	p.slowest.Store(max(p.slowest.Load(), int64(took)))
	if err == nil {
		if began >= p.tally.due {
			p.collect()
		}
		return true, nil
	}
	p.failures.Add(1)
	p.debtPaid[hook] = began + debt + restFactor*min(took, 2*sandbox.HookTime)
	p.lastFailure.Store(new(fault.Printable(fmt.Sprintf("%s hook: %v", hook, err))))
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
		p.traps.Add(1)
		p.stop()
	}
	return answer, err
}
