package plugins

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"time"

	"github.com/wasmlane/wasmlane/plugins/internal/sandbox"
)

var errClosed = fmt.Errorf("the policy host is closed: %w", net.ErrClosed)

// Load compiles wasm, tries its hooks on the standard situations, and puts a
// fresh instance in force: every question asked after it returns goes to that.
// On an error, which gives the reason and the cure, the old policy stays.
// Load does not keep wasm. The source says where it came from, for Info.
func (h *Host) Load(ctx context.Context, wasm []byte, source string) error {
	if err := h.load(ctx, wasm, source); err != nil {
		return refused(source, err)
	}
	return nil
}

func refused(source string, err error) error {
	return fmt.Errorf("policy from %s refused: %w", source, err)
}

func (h *Host) load(ctx context.Context, wasm []byte, source string) error {
	if err := sandbox.CheckSize(int64(len(wasm))); err != nil {
		return err
	}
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
	defer func() { h.modules.trim(h.current.Load(), h.lastGood) }()

	sum := sha256.Sum256(wasm)
	m, err := h.modules.get(ctx, wasm, hex.EncodeToString(sum[:]))
	if err != nil {
		return err
	}
	next := &policy{
		info:     Info{Name: m.name(), Source: source, Hash: m.hash, Swaps: h.current.Load().info.Swaps + 1},
		manifest: m.manifest,
		module:   m,
		log:      h.log,
	}
	if err := next.start(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		next.stop()
		return context.Cause(ctx)
	}
	h.swap(next).stop()
	return nil
}

// swap puts next in force, and returns the policy that is no longer needed, if any.
func (h *Host) swap(next *policy) (retired *policy) {
	h.asking.Lock()
	defer h.asking.Unlock()
	next.info.Loaded = time.Now()
	old := h.current.Swap(next)
	if old.module == nil || old.module == next.module || old.failures.Load() > 0 {
		return old
	}
	retired, h.lastGood = h.lastGood, old
	return retired
}
