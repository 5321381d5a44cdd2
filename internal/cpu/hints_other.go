//go:build !amd64

package cpu

import "sync/atomic"

// Pause tells the processor that the caller is spinning.
func Pause() {}

// PrefetchWrite starts to take ownership of the two cache lines at p.
func PrefetchWrite[T any](*T) {}

// CopyPastCaches is copy.
func CopyPastCaches(dst, src []byte) { copy(dst, src) }

// Publish is word.Store.
func Publish(word *atomic.Uint64, value uint64, _ *atomic.Uint32) { word.Store(value) }
