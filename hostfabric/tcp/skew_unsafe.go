package tcp

import "unsafe"

// An AMD processor's string copy, which Linux uses, runs at a tenth of its speed if the
// destination is less than slowSkew bytes further into its page than the source.
const page, slowSkew = 4 << 10, 32

// skewed reports whether a write of ahead bytes and then body would be that slow. When the peer
// has caught up, the kernel copies a write to the start of a page, and large buffers start at one too.
func skewed(ahead int, body []byte) bool {
	skew := (uintptr(ahead) - uintptr(unsafe.Pointer(unsafe.SliceData(body)))) % page
	return 0 < skew && skew < slowSkew
}
