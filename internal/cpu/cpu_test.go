package cpu

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopyPastCachesIsCopy(t *testing.T) {
	src := make([]byte, 1024)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src)
	for offset := range 64 {
		for length := range 400 {
			got, want := make([]byte, 400), make([]byte, 400)
			CopyPastCaches(got[offset:], src[length%7:][:length])
			if copy(want[offset:], src[length%7:][:length]); !bytes.Equal(got, want) {
				t.Fatalf("%d bytes at offset %d differ", length, offset)
			}
		}
	}
}
