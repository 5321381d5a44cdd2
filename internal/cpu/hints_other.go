//go:build !amd64

package cpu

import "sync/atomic"

// Pause tells the processor that the caller is spinning.
func Pause() {}

// PrefetchWrite starts to take ownership of the cache lines at p: two for each pair, of which there is at least one.
func PrefetchWrite[T any](*T, uint64) {}

// CopyPastCaches is copy.
func CopyPastCaches(dst, src []byte) { copy(dst, src) }

// Publish is word.Store.
func Publish(word *atomic.Uint64, value uint64, _ *atomic.Uint32) { word.Store(value) }
