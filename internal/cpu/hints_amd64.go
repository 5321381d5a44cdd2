package cpu

// Pause tells the processor that the caller is spinning.
func Pause()

// PrefetchWrite starts to take ownership of the cache line that holds p.
//
//go:noescape
func PrefetchWrite(p *byte)
