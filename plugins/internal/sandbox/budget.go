package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero/api"

	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/plugins/internal/metering"
)

// The budgets that docs/policies.md states. Built policies depend on them, so
// they may rise but never fall.
const (
	MaxModule = 16 << 20
	maxMemory = 64 << 20
	// maxRequest bounds the bytes or items that one call to the host may name.
	maxRequest = 64 << 10
	// HookTime bounds one hook, and startTime an instance's whole start.
	HookTime  = 250 * time.Millisecond
	startTime = time.Second
	// compileTime leaves the largest module room on a busy machine. Other loads wait meanwhile.
	compileTime = 5 * time.Minute

	// A starting guest offers its core after each startStretch, startOffers times at most.
	startOffers  = 8
	startStretch = 400 * time.Microsecond

	// sliceTime is the most that a slice of fuel, or a call to the host, can take.
	sliceTime = 10 * time.Millisecond
)

// ErrBudget is matched by the error of a guest that was stopped.
var ErrBudget = errors.New("over budget")

var (
	errDepth   = fmt.Errorf("%w: calls nested more than %d deep", ErrBudget, metering.MaxDepth)
	errRequest = fmt.Errorf("%w: more than %d bytes or items in one WASI call", ErrBudget, maxRequest)
	errTime    = fmt.Errorf("%w: out of time", ErrBudget)
)

// A meter holds one instance to its budgets. It hears from the guest after each
// slice of fuel and at each WASI call. Those are also the moments at which Go can
// preempt the guest, for the collector or for other goroutines. It stops the guest
// by panicking, which wazero turns into the call's error.
type meter struct {
	// ctx leads the host's functions to this meter.
	ctx  context.Context
	left time.Duration
	// heard is zero until a call's first report, so that a quick call reads no clock.
	heard time.Time
	// worked is the workTime at that report, if it was not the first.
	worked time.Duration
	// offers counts how often a start may still offer its core to others, as it last did at offered.
	offers  int
	offered time.Time
}

type meterKey struct{}

func newMeter() *meter {
	m := new(meter)
	m.ctx = context.WithValue(context.Background(), meterKey{}, m)
	return m
}

func meterOf(ctx context.Context) *meter { return ctx.Value(meterKey{}).(*meter) }

func (m *meter) reset(limit time.Duration) { m.left, m.heard = limit, time.Time{} }

// spend charges the time since the last report.
func (m *meter) spend(slices int) {
	now, worked := time.Now(), time.Duration(0)
	if !m.heard.IsZero() {
		worked = workTime() // It takes a system call, which a quick hook is spared.
		m.left -= charge(now.Sub(m.heard), worked-m.worked, slices)
	}
	if m.heard, m.worked = now, worked; m.left < 0 {
		panic(errTime)
	}
	if m.offers > 0 && now.Sub(m.offered) > startStretch {
		m.offerCore()
	}
}

// offerCore breaks up a start, which takes about two milliseconds, for traffic that wants this core. The wait is free.
func (m *meter) offerCore() {
	cpu.Yield()
	m.offers, m.offered = m.offers-1, time.Now()
	m.heard, m.worked = m.offered, workTime()
}

// charge is the time that passed, but no more than the work can have taken, so that a pause of
// the process does not cost a guest its budget. A wait for a processor counts only by a quarter.
// worked means nothing at the second report or on another thread, and then seldom lies in its range.
func charge(passed, worked time.Duration, slices int) time.Duration {
	passed = min(passed, time.Duration(slices)*sliceTime)
	if worked > 0 && worked < passed {
		return max(worked, passed/4)
	}
	return passed
}

// refuel is the import that package metering adds.
func refuel(ctx context.Context, stack []uint64) {
	fuel, room := api.DecodeI32(stack[0]), api.DecodeI32(stack[1])
	if room < 0 {
		panic(errDepth)
	}
	meterOf(ctx).spend(1 - int(fuel)/metering.Slice)
	stack[0] = metering.Slice
}
