package plugins

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"time"

	"github.com/wasmlane/wasmlane/plugins/internal/sandbox"
	"github.com/wasmlane/wasmlane/sdk"
)

// MaxModule is the size of the largest policy, in bytes.
const MaxModule = sandbox.MaxModule

var errClosed = fmt.Errorf("the policy host is closed: %w", net.ErrClosed)

// Terms say how a policy is loaded. The zero value puts it in force without parameters.
type Terms struct {
	Params map[string]string `json:"params"`
	Shadow bool              `json:"shadow"`
	// Canary is a percentage of the endpoints.
	Canary *float64 `json:"canary"`
}

// A LoadOption sets one of the Terms.
type LoadOption func(*Terms)

// WithParams gives the policy's start hook these parameters.
func WithParams(params map[string]string) LoadOption {
	params = maps.Clone(params)
	return func(t *Terms) { t.Params = params }
}

// AsShadow makes the policy a candidate whose answers are compared and never applied.
func AsShadow() LoadOption { return func(t *Terms) { t.Shadow = true } }

// AsCanary makes the policy a candidate that governs this percentage of the endpoints.
func AsCanary(percent float64) LoadOption { return func(t *Terms) { t.Canary = &percent } }

// NewTerms applies options, and checks the result.
func NewTerms(options ...LoadOption) (t Terms, err error) {
	for _, option := range options {
		option(&t)
	}
	switch {
	case t.Canary == nil:
	case t.Shadow:
		err = errors.New("a candidate is a shadow or a canary, and not both")
	case *t.Canary > 0 && *t.Canary <= 100:
	default:
		err = fmt.Errorf("a canary's share is above 0%% and at most 100%%, and not %v%%", *t.Canary)
	}
	return t, err
}

// Load compiles wasm, starts it with the state of the policy in force, and tries
// its hooks on the standard situations. Then it puts it in force, so that every
// question asked after it returns goes to that, or makes it the candidate. Either
// ends the trial of an earlier candidate. On an error, which gives the reason and
// the cure, all stays as it was. Load does not keep wasm. The source says where it came from.
func (h *Host) Load(ctx context.Context, wasm []byte, source string, options ...LoadOption) error {
	info := Info{Source: source}
	err := h.load(ctx, wasm, &info, options)
	if err == nil {
		return nil
	}
	_ = h.change(func(l *lineup) error { // A closed host keeps no history.
		l.note(info, Refused, err.Error())
		return nil
	})
	return refused(source, err)
}

func refused(source string, err error) error {
	return fmt.Errorf("policy from %s refused: %w", source, err)
}

// load fills in info as far as it gets.
func (h *Host) load(ctx context.Context, wasm []byte, info *Info, options []LoadOption) error {
	terms, err := NewTerms(options...)
	if err != nil {
		return err
	}
	if err := sandbox.CheckSize(int64(len(wasm))); err != nil {
		return err
	}
	info.Params = terms.Params
	select {
	case h.loading <- struct{}{}:
		defer func() { <-h.loading }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if h.open.Err() != nil {
		return errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(h.open, func() { cancel(errClosed) })()
	defer h.trimModules()

	m := h.modules.find(wasm)
	if m == nil {
		info.Hash = sandbox.Hash(wasm)
		if m, err = h.modules.add(ctx, wasm, info.Hash); err != nil {
			return err
		}
	}
	info.Name, info.Hash = m.name(), m.hash
	next := &seat{policy: &policy{info: *info, manifest: m.manifest, module: m, log: h.log, begin: h.handOver(terms.Params)}}
	if err := next.start(); err != nil {
		return err
	}
	if err = context.Cause(ctx); err == nil {
		next.info.Loaded = time.Now()
		err = h.change(func(l *lineup) error { l.admit(next, terms); return nil })
	}
	if err != nil {
		next.stop()
	}
	return err
}

// handOver takes the state before the swap, so that no question waits for a start hook.
func (h *Host) handOver(params sdk.Params) sdk.Start {
	start := sdk.Start{Params: params}
	if live := h.lineup.Load().live; !live.native() {
		start.Previous, start.State = live.info.Name, live.state()
	}
	return start
}

func (l *lineup) admit(next *seat, terms Terms) {
	if l.candidate != nil {
		l.note(l.candidate.info, Replaced, "")
		l.clearCandidate()
	}
	switch {
	case terms.Shadow:
		l.candidate, l.shadow = next, startShadow(next)
		l.note(next.info, Shadow, "")
	case terms.Canary != nil:
		l.candidate, l.percent = next, *terms.Canary
		l.note(next.info, Canary, fmt.Sprintf("for %v%% of the endpoints", l.percent))
	default:
		l.putInForce(next)
		l.note(next.info, Loaded, "")
	}
}

// trimModules takes h.changing, so that a policy that is being retired has stopped.
func (h *Host) trimModules() {
	h.changing.Lock()
	defer h.changing.Unlock()
	h.modules.trim(h.lineup.Load().seats())
}
