package cpu

import "unsafe"

// streamLines copies at least one line of 64 bytes to an aligned dst.
//
//go:noescape
func streamLines(dst, src *byte, lines int)

// CopyPastCaches is copy for slices that do not overlap. It writes straight to memory.
func CopyPastCaches(dst, src []byte) {
	const line = 64
	src = src[:min(len(dst), len(src))]
	if ragged := int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst))) % line); len(src) >= ragged+line {
		copy(dst, src[:ragged])
		lines := (len(src) - ragged) / line
		streamLines(&dst[ragged], &src[ragged], lines)
		dst, src = dst[ragged+lines*line:], src[ragged+lines*line:]
	}
	copy(dst, src)
}
