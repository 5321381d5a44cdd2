package perf

import (
	"context"
	"fmt"
	"strings"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core/group"
)

// A collective is a test that every rank of a job runs.
type collective struct {
	name, about string
	// unit is the size of an element, or 0 if there is no payload.
	unit int
	// perRank says that the result holds a payload from each rank.
	perRank bool
	prepare func(*group.Group, spec) operation
}

// An operation makes one rank's call of the given number, and reports whether its result was right.
type operation func(ctx context.Context, call uint64) (right bool, err error)

const float32Size = 4

var collectives = []collective{
	{name: "allreduce", about: "a sum of float32 that every rank gets", unit: float32Size, prepare: allreduce},
	{name: "barrier", about: "a wait for every rank", prepare: barrier},
	{name: "broadcast", about: "bytes from rank 0 to every rank", unit: 1, prepare: broadcast},
	{name: "allgather", about: "bytes from each rank to every rank", unit: 1, perRank: true, prepare: allgather},
}

func collectiveNames() (names []string) {
	for _, c := range collectives {
		names = append(names, c.name)
	}
	return names
}

func describeCollectives() string {
	var text strings.Builder
	for _, c := range collectives {
		fmt.Fprintf(&text, "\n  %-11s %s", c.name, c.about)
	}
	return text.String()
}

// buffers returns a source of buffers of length elements: always the same one,
// or under --cold the next of as many as fill coldBytes.
func buffers[T byte | float32](s spec, length, unit int) func() []T {
	turn := cursor{stride: max(1, (length*unit+cacheLine-1)/cacheLine) * cacheLine / unit}
	if turn.end = turn.stride; s.Cold {
		turn.end *= max(1, coldBytes/unit/turn.stride)
	}
	memory := make([]T, turn.end)
	for i := range memory {
		memory[i] = 1 // Untouched memory is all one page, which is always in the cache.
	}
	return func() []T { return memory[turn.advance():][:length] }
}

func allreduce(g *group.Group, s spec) operation {
	length := s.Size / float32Size
	sources, results := buffers[float32](s, length, float32Size), buffers[float32](s, length, float32Size)
	var shares int
	for rank := range g.Size() {
		shares += shareOf(rank)
	}
	return func(ctx context.Context, call uint64) (bool, error) {
		src, dst := sources(), results()
		if s.Verify {
			fillTerms(src, call, shareOf(g.Rank()))
		}
		err := group.Allreduce(ctx, g, dst, src, group.Sum)
		return !s.Verify || isSum(dst, call, g.Size(), shares), err
	}
}

// A rank's term is its share, and a part that all ranks have in common. Both are
// small whole numbers, so that a sum over up to 13,000 ranks is exact in any order.
func shareOf(rank int) int              { return 1 + rank%251 }
func commonPart(call uint64, i int) int { return int((call + uint64(i)) % 1021) }

func fillTerms(terms []float32, call uint64, share int) {
	for i := range terms {
		terms[i] = float32(commonPart(call, i) + share)
	}
}

func isSum(sums []float32, call uint64, ranks, shares int) bool {
	for i, sum := range sums {
		if sum != float32(ranks*commonPart(call, i)+shares) {
			return false
		}
	}
	return true
}

func barrier(g *group.Group, _ spec) operation {
	return func(ctx context.Context, _ uint64) (bool, error) { return true, g.Barrier(ctx) }
}

func broadcast(g *group.Group, s spec) operation {
	const root = 0
	next := buffers[byte](s, s.Size, 1)
	return func(ctx context.Context, call uint64) (bool, error) {
		data := next()
		if s.Verify && g.Rank() == root {
			pattern.FillPayload(data, root, call)
		}
		err := group.Broadcast(ctx, g, data, root)
		return !s.Verify || pattern.Matches(data, root, call), err
	}
}

func allgather(g *group.Group, s spec) operation {
	sources, results := buffers[byte](s, s.Size, 1), buffers[byte](s, s.Size*g.Size(), 1)
	return func(ctx context.Context, call uint64) (bool, error) {
		src, dst := sources(), results()
		if s.Verify {
			pattern.FillPayload(src, g.Rank(), call)
		}
		err := group.Allgather(ctx, g, dst, src)
		right := true
		for rank := 0; s.Verify && right && rank < g.Size(); rank++ {
			right = pattern.Matches(dst[rank*s.Size:][:s.Size], rank, call)
		}
		return right, err
	}
}
