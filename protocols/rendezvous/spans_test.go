package rendezvous

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// runs returns the longest spans over which bits has the given value.
func runs(bits []bool, value bool) (set spans) {
	for i, bit := range bits {
		switch {
		case bit != value:
		case i > 0 && bits[i-1] == value:
			set[len(set)-1].to++
		default:
			set = append(set, span{i, i + 1})
		}
	}
	return set
}

func TestSpansBehaveLikeABitmap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var set spans
		bits := make([]bool, 64)
		mark := func(from, length int, value bool) { copy(bits[from:], slices.Repeat([]bool{value}, length)) }
		for range 30 {
			if len(set) > 0 && random.IntN(4) == 0 {
				n := 1 + random.IntN(set[0].to-set[0].from)
				mark(set[0].from, n, false)
				set.consume(n)
			} else {
				from := random.IntN(len(bits))
				n := min(random.IntN(10), len(bits)-from)
				mark(from, n, true)
				if err := set.add(span{from, from + n}); err != nil {
					t.Fatal(err)
				}
			}
			if gaps := slices.Collect(set.gaps(len(bits))); !slices.Equal(set, runs(bits, true)) || !slices.Equal(gaps, runs(bits, false)) {
				t.Fatalf("got %v with gaps %v, want %v", set, gaps, runs(bits, true))
			}
		}
	}
}

func TestScatteredSpansAreBounded(t *testing.T) {
	var set spans
	for i := range maxSpans + 1 {
		if err := set.add(span{2 * i, 2*i + 1}); errors.Is(err, fault.ErrProtocol) != (i == maxSpans) {
			t.Fatalf("span %d: %v", i, err)
		}
	}
}
