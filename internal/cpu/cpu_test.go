package cpu

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopyPastCachesIsCopy(t *testing.T) {
	src := make([]byte, 80<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src)
	for offset := range 64 {
		for length := 0; length < 70<<10; length += 1 + length/400*997 {
			// The last offsets leave less room than there is to copy.
			got, want := make([]byte, max(length+60, offset)), make([]byte, max(length+60, offset))
			CopyPastCaches(got[offset:], src[length%7:][:length])
			if copy(want[offset:], src[length%7:][:length]); !bytes.Equal(got, want) {
				t.Fatalf("%d bytes at offset %d differ", length, offset)
			}
		}
	}
}
