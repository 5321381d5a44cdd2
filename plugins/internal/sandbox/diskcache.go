package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tetratelabs/wazero"
)

const (
	// maxCacheEntries bounds the cache, which would otherwise grow with every edit of a policy.
	maxCacheEntries = 32
	// A module below leastCached bytes compiles quickly, and would only crowd out others.
	leastCached = 64 << 10
)

// A cacheEntry is the directory in which wazero keeps one module's machine code,
// or empty for none. The cache only saves time, so its failures are not errors.
type cacheEntry string

func openCacheEntry(hash string) cacheEntry {
	base, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	parent := filepath.Join(base, "wasmlane")
	root := filepath.Join(parent, "compiled")
	// What is in the cache runs outside the sandbox, so nobody else may write there.
	if os.MkdirAll(root, 0o700) != nil || !private(parent) || !private(root) {
		return ""
	}
	dir, now := filepath.Join(root, hash), time.Now()
	if os.MkdirAll(dir, 0o700) != nil || os.Chtimes(dir, now, now) != nil {
		return ""
	}
	prune(root)
	return cacheEntry(dir)
}

func (e cacheEntry) open() (wazero.CompilationCache, error) {
	if e == "" {
		return wazero.NewCompilationCache(), nil
	}
	return wazero.NewCompilationCacheWithDir(string(e))
}

func (e cacheEntry) remove() { _ = os.RemoveAll(string(e)) }

// prune removes the entries that were used longest ago.
func prune(root string) {
	dirs, _ := os.ReadDir(root)
	var entries []os.FileInfo
	for _, dir := range dirs {
		if info, err := dir.Info(); err == nil {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range entries[min(len(entries), maxCacheEntries):] {
		cacheEntry(filepath.Join(root, old.Name())).remove()
	}
}
