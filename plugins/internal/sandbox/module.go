// Package sandbox compiles and runs one policy module under its budgets. A guest
// gets clocks, random numbers and somewhere to print; no files, network,
// arguments or environment. Its memory is untrusted: every address and size
// that it returns is checked.
package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	pageSize = 64 << 10
	// Without reference types there is no table.grow, which no budget would cover.
	features = api.CoreFeaturesV2 &^ api.CoreFeatureReferenceTypes
	// wazero heeds cancellation only with several workers. More would take
	// processors from the traffic.
	compileWorkers = 2
)

// setup serialises the making of caches and runtimes, in which wazero writes its
// version to an unguarded global.
var setup sync.Mutex

// A Module is compiled code with the imports and exports of a policy. It has a
// runtime of its own, so that closing it frees everything.
type Module struct {
	cache   wazero.CompilationCache
	runtime wazero.Runtime
	code    wazero.CompiledModule
}

// Hash returns a module's SHA-256 in hex.
func Hash(wasm []byte) string { return fmt.Sprintf("%x", sha256.Sum256(wasm)) }

// Compile compiles wasm, whose Hash is hash, and runs none of it. An
// error says why the module is no policy, and what to do.
func Compile(ctx context.Context, wasm []byte, hash string) (*Module, error) {
	return compileWithin(ctx, compileTime, wasm, hash)
}

func compileWithin(ctx context.Context, limit time.Duration, wasm []byte, hash string) (*Module, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w: it did not compile in %v; split long functions, or import less", ErrBudget, limit))
	defer cancel()
	metered, err := prepare(wasm)
	if err != nil {
		return nil, err
	}
	var entry cacheEntry
	if len(wasm) >= leastCached {
		entry = openCacheEntry(hash)
	}
	m, err := compile(ctx, metered, entry)
	if err != nil && entry != "" && ctx.Err() == nil {
		// wazero fails on a damaged entry or a full disk, which is not the module's fault.
		entry.remove()
		m, err = compile(ctx, metered, "")
	}
	if ctx.Err() != nil && err != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("it does not compile: %s; %s", printable(err.Error()), cureBuild)
	}
	if err := cmp.Or(m.checkImports(), m.checkExports()); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func compile(ctx context.Context, wasm []byte, entry cacheEntry) (*Module, error) {
	m, err := newModule(ctx, entry)
	if err != nil {
		return nil, err
	}
	if err = offerImports(ctx, m.runtime); err == nil {
		m.code, err = m.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, compileWorkers), wasm)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func newModule(ctx context.Context, entry cacheEntry) (*Module, error) {
	setup.Lock()
	defer setup.Unlock()
	cache, err := entry.open()
	if err != nil {
		return nil, err
	}
	config := wazero.NewRuntimeConfig().
		WithCompilationCache(cache).
		WithCoreFeatures(features).
		WithMemoryLimitPages(maxMemory / pageSize).
		WithDebugInfoEnabled(false)
	return &Module{cache: cache, runtime: wazero.NewRuntimeWithConfig(ctx, config)}, nil
}

// Close frees the code and its instances, none of which may be running.
func (m *Module) Close() {
	// Neither holds a file, so neither can fail.
	_ = m.runtime.Close(context.Background())
	_ = m.cache.Close(context.Background())
}
