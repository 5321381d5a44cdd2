// Package plugins runs policies: it loads and checks WebAssembly modules, swaps
// them while they are being asked, tries candidates beside them, rolls bad ones
// back, and watches their files.
//
// A plugin only advises. Each of its answers is checked, and when a hook fails
// the last good policy answers, or else the built-in one. So a question always
// gets a usable answer in bounded time.
//
// Lock order: Host.loading, Host.changing, seat.mu. The functions in Options run
// under neither of the last two.
package plugins

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
)

// Options configures a Host. The zero value works.
type Options struct {
	// Logger gets what guests print. The default is slog.Default().
	Logger *slog.Logger
	// Report is told, on the goroutine that asked, when a hook trapped, ran over
	// budget or gave an answer that failed its checks.
	Report func(error)
	// Changed is told of each change but a refusal, before the method that made
	// it returns. It must not call Load or Close.
	Changed func(Changed)
}

// Changed is a Change with its consequences.
type Changed struct {
	Change
	// InForce names the policy in force if that is another than before, and is empty otherwise.
	InForce string
	// Affects reports whether another policy now governs an endpoint.
	Affects func(endpoint uint64) bool
}

// A Host holds the policy in force. Any goroutine may call its methods.
type Host struct {
	options Options
	log     *guestLog
	// open ends at Close, and with it any compilation.
	open     context.Context
	shutDown context.CancelCauseFunc

	// loading is a lock that a waiter can give up on.
	loading chan struct{}
	modules moduleCache

	// changing admits one change of the lineup. Questions load it without a lock.
	changing sync.Mutex
	lineup   atomic.Pointer[lineup]
	health   health

	recorders recorders
}

// NewHost returns a host in which the native built-in policy answers. It does no
// WebAssembly work before the first Load.
func NewHost(options Options) *Host {
	h := &Host{options: options, log: newGuestLog(options.Logger), loading: make(chan struct{}, 1)}
	h.open, h.shutDown = context.WithCancelCause(context.Background())
	h.lineup.Store(&lineup{live: nativeSeat()})
	return h
}

// Close ends any Load and frees all modules. The built-in policy answers from then on.
func (h *Host) Close() error {
	h.shutDown(errClosed)
	h.loading <- struct{}{}
	defer func() { <-h.loading }()

	h.changing.Lock()
	defer h.changing.Unlock()
	old := h.lineup.Load()
	h.replaceLocked(&lineup{live: nativeSeat(), swaps: old.swaps, history: old.history})
	h.modules.close()
	return nil
}
