package cpu

import "unsafe"

// Pause tells the processor that the caller is spinning.
func Pause()

// PrefetchWrite starts to take ownership of the two cache lines at p.
func PrefetchWrite[T any](p *T) { prefetchWrite(unsafe.Pointer(p)) }

//go:noescape
func prefetchWrite(p unsafe.Pointer)
