//go:build !amd64

package cpu

import "sync/atomic"

// Pause tells the processor that the caller is spinning.
func Pause() {}

// PrefetchWrite starts to take ownership of two cache lines.
func PrefetchWrite(*[128]byte) {}

// Publish is word.Store.
func Publish(word *atomic.Uint64, value uint64, _ *atomic.Uint32) { word.Store(value) }
