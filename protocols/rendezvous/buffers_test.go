package rendezvous

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestBuffersBehaveLikeTheirConcatenation(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for range 2000 {
		parts := make([][]byte, random.IntN(6))
		for i := range parts {
			parts[i] = make([]byte, random.IntN(3)*random.IntN(10))
		}
		buffers, want := Many(parts), bytes.Join(parts, nil)
		filled := want[:random.IntN(len(want)+1)]
		_, _ = source.Read(filled)
		buffers.Fill(filled)
		flat, buffer := Flatten(parts)
		if buffers.Len() != len(want) || Size(parts) != len(want) || !bytes.Equal(flat, want) {
			t.Fatalf("%v, of length %d, flattens to %v, want %v", parts, buffers.Len(), flat, want)
		}
		buffer.Free()
		clear(parts) // The list is the caller's again.
		for offset := range want {
			length := 1 + random.IntN(20)
			if got := buffers.At(offset, length); len(got) == 0 || len(got) > length || !bytes.HasPrefix(want[offset:], got) {
				t.Fatalf("At(%d, %d) of %v is %v", offset, length, want, got)
			}
		}
	}
}
