package rendezvous

import (
	"iter"
	"slices"
	"sort"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// maxSpans bounds the state that a peer can cause by scattering its chunks. A
// correct one leaves a gap only for each chunk in flight on a slower lane.
const maxSpans = 1024

// A span is the bytes from from up to, not including, to.
type span struct{ from, to int }

// spans is a set of bytes: sorted, not empty and not touching.
type spans []span

func (s *spans) add(n span) error {
	set := *s
	if n.from == n.to {
		return nil
	}
	if last := len(set) - 1; last >= 0 && set[last].to == n.from {
		set[last].to = n.to
		return nil
	}
	first := sort.Search(len(set), func(i int) bool { return set[i].to >= n.from })
	end := first
	for ; end < len(set) && set[end].from <= n.to; end++ {
		n = span{min(n.from, set[end].from), max(n.to, set[end].to)}
	}
	if *s = slices.Replace(set, first, end, n); len(*s) > maxSpans {
		return fault.Violation("a transfer is cut into too many pieces")
	}
	return nil
}

// consume removes the first n bytes of the first span.
func (s *spans) consume(n int) {
	first := &(*s)[0]
	if first.from += n; first.from == first.to {
		*s = slices.Delete(*s, 0, 1)
	}
}

// gaps yields what the set lacks of the first size bytes.
func (s spans) gaps(size int) iter.Seq[span] {
	return func(yield func(span) bool) {
		from := 0
		for _, have := range s {
			if from < have.from && !yield(span{from, have.from}) {
				return
			}
			from = have.to
		}
		if from < size {
			yield(span{from, size})
		}
	}
}
