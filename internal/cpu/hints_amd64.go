package cpu

import "unsafe"

// Pause tells the processor that the caller is spinning.
func Pause()

// PrefetchWrite starts to take ownership of the cache lines at p: two for each pair, of which there is at least one.
func PrefetchWrite[T any](p *T, pairs uint64) { prefetchWrite(unsafe.Pointer(p), pairs) }

//go:noescape
func prefetchWrite(p unsafe.Pointer, pairs uint64)
