package cpu

// Pause tells the processor that the caller is spinning.
func Pause()

// PrefetchWrite starts to take ownership of two cache lines.
//
//go:noescape
func PrefetchWrite(p *[128]byte)
