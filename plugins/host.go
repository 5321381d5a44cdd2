// Package plugins runs policies: it loads and checks WebAssembly modules, swaps
// them while they are being asked, and watches their files.
//
// A plugin only advises. Each of its answers is checked, and when a hook fails
// the last good policy answers, or else the built-in one. So a question always
// gets a usable answer in bounded time.
//
// Lock order: Host.loading, then Host.asking. Options.Report runs under neither.
package plugins

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/plugins/internal/sandbox"
)

// ErrBudget is matched by the error of a policy that ran out of time, calls or memory.
var ErrBudget = sandbox.ErrBudget

// Options configures a Host. The zero value works.
type Options struct {
	// Logger gets what guests print. The default is slog.Default().
	Logger *slog.Logger
	// Report is told, on the goroutine that asked, when a hook trapped, ran over
	// budget or gave an answer that failed its checks.
	Report func(error)
}

// Info describes the policy in force.
type Info struct {
	// Source is what Load was given. Hash is the module's SHA-256 in hex. For the
	// native policy, Name and Source are "built-in" and Hash is empty.
	Name, Source, Hash string
	Hooks              []string
	Loaded             time.Time
	// Swaps counts the modules that the host has put in force. Calls counts the
	// questions put to this policy, and Failures those that another had to answer.
	Swaps, Calls, Failures uint64
}

// A Host holds the policy in force. Any goroutine may call its methods.
type Host struct {
	report func(error)
	log    *guestLog
	// open ends at Close, and with it any compilation.
	open     context.Context
	shutDown context.CancelCauseFunc

	// loading is a lock that a waiter can give up on.
	loading chan struct{}
	modules moduleCache

	// asking admits one caller to the guests. Changing current or lastGood takes
	// both locks. Info loads current without either, so no slow hook delays it.
	asking   sync.Mutex
	current  atomic.Pointer[policy]
	lastGood *policy
}

// NewHost returns a host in which the native built-in policy answers. It does no
// WebAssembly work before the first Load.
func NewHost(options Options) *Host {
	h := &Host{report: options.Report, log: newGuestLog(options.Logger), loading: make(chan struct{}, 1)}
	h.open, h.shutDown = context.WithCancelCause(context.Background())
	h.current.Store(nativePolicy(0))
	return h
}

// Info describes the policy in force.
func (h *Host) Info() Info {
	p := h.current.Load()
	info := p.info
	info.Hooks = p.manifest.HookNames()
	// In this order, Failures never exceeds Calls.
	info.Failures = p.failures.Load()
	info.Calls = p.calls.Load()
	return info
}

// Close ends any Load and frees all modules. The built-in policy answers from then on.
func (h *Host) Close() error {
	h.shutDown(errClosed)
	h.loading <- struct{}{}
	defer func() { <-h.loading }()

	h.asking.Lock()
	defer h.asking.Unlock()
	h.current.Swap(nativePolicy(h.current.Load().info.Swaps)).stop()
	h.lastGood.stop()
	h.lastGood = nil
	h.modules.close()
	return nil
}
