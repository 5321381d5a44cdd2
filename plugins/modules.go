package plugins

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/wasmlane/wasmlane/plugins/internal/sandbox"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// keptModules is how many compiled modules a host keeps, so that going back to
// a recent policy costs only a new instance.
const keptModules = 4

// A module is compiled code that has passed its trial.
type module struct {
	code *sandbox.Module
	// wasm is a copy of the source, since comparing is many times quicker than hashing.
	wasm     []byte
	hash     string
	manifest abi.Manifest
}

func (m *module) name() string { return cmp.Or(m.manifest.Name, "policy-"+m.hash[:8]) }

// A moduleCache owns a host's modules, the least recently loaded first.
type moduleCache struct{ recent []*module }

// find returns the module that was compiled from wasm, or nil.
func (c *moduleCache) find(wasm []byte) *module {
	i := slices.IndexFunc(c.recent, func(m *module) bool { return bytes.Equal(m.wasm, wasm) })
	if i < 0 {
		return nil
	}
	m := c.recent[i]
	c.recent = append(slices.Delete(c.recent, i, i+1), m)
	return m
}

func (c *moduleCache) add(ctx context.Context, wasm []byte, hash string) (*module, error) {
	code, err := sandbox.Compile(ctx, wasm, hash)
	if err != nil {
		return nil, err
	}
	manifest, err := try(code)
	if err != nil {
		code.Close()
		return nil, err
	}
	m := &module{code: code, wasm: bytes.Clone(wasm), hash: hash, manifest: manifest}
	c.recent = append(c.recent, m)
	return m, nil
}

// try holds the trial in an instance of its own, so that the made-up endpoints
// leave no trace in the policy's state or in the log.
func try(code *sandbox.Module) (abi.Manifest, error) {
	instance, err := code.Start(func(string) {})
	if err != nil {
		return abi.Manifest{}, err
	}
	defer instance.Close()
	return caller.Guest(instance.Call).Try()
}

// trim frees the oldest modules beyond keptModules, but none that inUse runs.
func (c *moduleCache) trim(inUse []*seat) {
	excess := len(c.recent) - keptModules
	c.recent = slices.DeleteFunc(c.recent, func(m *module) bool {
		if excess <= 0 || slices.ContainsFunc(inUse, func(s *seat) bool { return s.module == m }) {
			return false
		}
		excess--
		m.code.Close()
		return true
	})
}

func (c *moduleCache) close() {
	for _, m := range c.recent {
		m.code.Close()
	}
	c.recent = nil
}
