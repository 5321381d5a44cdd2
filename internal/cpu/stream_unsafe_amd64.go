package cpu

import "unsafe"

// streamLines copies at least one line to an aligned dst.
//
//go:noescape
func streamLines(dst, src *byte, lines int)

// storeFence orders streaming stores before the store that will publish them.
func storeFence()

const (
	line = 64
	// A long copy is cut into strands, which advance in turn by a stitch. The processor
	// reads ahead in each, and so has more reads from memory under way at once.
	strands, stitch = 4, 1 << 10
	minStrand       = 4 << 10
)

// CopyPastCaches is copy for slices that do not overlap. It writes straight to memory.
func CopyPastCaches(dst, src []byte) {
	src = src[:min(len(dst), len(src))]
	ragged := int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst))) % line)
	done := copy(dst, src[:min(len(src), ragged)])
	if strand := (len(src) - done) / (strands * stitch) * stitch; strand >= minStrand {
		for at := done; at < done+strand; at += stitch {
			for i := range strands {
				streamLines(&dst[at+i*strand], &src[at+i*strand], stitch/line)
			}
		}
		done += strands * strand
	}
	if lines := (len(src) - done) / line; lines > 0 {
		streamLines(&dst[done], &src[done], lines)
		done += lines * line
	}
	copy(dst[done:], src[done:])
	storeFence()
}
