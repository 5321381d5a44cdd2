package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// The budgets that docs/policies.md states. Built policies depend on them, so
// they may rise but never fall.
const (
	MaxModule = 16 << 20
	maxMemory = 64 << 20
	maxTable  = 1 << 20
	maxDepth  = 1000
	// maxCalls leaves room for a Go guest's garbage collection inside a hook.
	maxCalls = 5_000_000
	// HookTime bounds one hook, and startTime an instance's whole start.
	HookTime  = 250 * time.Millisecond * slowdown
	startTime = time.Second * slowdown

	tick = 10 * time.Millisecond
)

// ErrBudget is matched by the error of a guest that was stopped.
var ErrBudget = errors.New("over budget")

var (
	errCalls = fmt.Errorf("%w: more than %d function calls", ErrBudget, maxCalls)
	errDepth = fmt.Errorf("%w: calls nested more than %d deep", ErrBudget, maxDepth)
	errTime  = fmt.Errorf("%w: out of time", ErrBudget)
)

// A meter holds one instance to its budgets. It takes two guards: wazero looks
// at the context only at the head of a loop, so recursion without loops must be
// stopped by a listener on function calls.
type meter struct {
	ctx    context.Context
	cancel context.CancelFunc
	// expired is set by the watchdog before it cancels ctx, and never cleared.
	expired atomic.Bool

	// Only the goroutine that runs the guest uses these.
	calls, depth int
}

type meterKey struct{}

func newMeter() *meter {
	m := new(meter)
	ctx, cancel := context.WithCancel(context.Background())
	m.ctx, m.cancel = context.WithValue(ctx, meterKey{}, m), cancel
	return m
}

// run gives guest, which must call into wasm with m.ctx, a fresh budget.
func (m *meter) run(limit time.Duration, guest func() error) error {
	m.calls, m.depth = 0, 0
	finished := make(chan struct{})
	watchdog := time.AfterFunc(tick, func() { m.watch(limit, finished) })
	err := guest()
	if !watchdog.Stop() {
		finished <- struct{}{}
	}
	if m.expired.Load() {
		return fmt.Errorf("%w after %v", errTime, limit)
	}
	return err
}

// watch counts ticks instead of reading the clock, and queues behind other
// goroutines at each, as a preempted guest does. So a pause of the process, or a
// long wait for a processor, costs the guest one tick and not its budget.
func (m *meter) watch(limit time.Duration, finished <-chan struct{}) {
	for range limit/tick - 1 {
		runtime.Gosched()
		select {
		case <-finished:
			return
		case <-time.After(tick):
		}
	}
	m.expired.Store(true)
	m.cancel()
	<-finished
}

// callCounter listens to every function of a guest. It stops the guest by
// panicking, which wazero turns into the call's error.
type callCounter struct{}

func (c callCounter) NewFunctionListener(api.FunctionDefinition) experimental.FunctionListener {
	return c
}

func (callCounter) Before(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
	m := ctx.Value(meterKey{}).(*meter)
	m.calls++
	m.depth++
	switch {
	case m.calls > maxCalls:
		panic(errCalls)
	case m.depth > maxDepth:
		panic(errDepth)
	case m.expired.Load():
		panic(errTime)
	}
}

func (callCounter) After(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64) {
	ctx.Value(meterKey{}).(*meter).depth--
}

func (callCounter) Abort(context.Context, api.Module, api.FunctionDefinition, error) {}
