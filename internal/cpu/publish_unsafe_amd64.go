package cpu

import (
	"sync/atomic"
	"unsafe"
)

// Publish is word.Store for a word that another core is polling. own is any word
// that is the caller's alone.
//
// Store would be an exchange, which starts only when earlier stores have landed;
// in that gap the poller takes the cache line back, and it must be won twice. A
// plain store lands with the others, in order, and a locked operation elsewhere is the fence.
func Publish(word *atomic.Uint64, value uint64, own *atomic.Uint32) {
	*(*uint64)(unsafe.Pointer(word)) = value
	own.Add(0)
}
