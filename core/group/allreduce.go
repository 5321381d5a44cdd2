package group

import (
	"math/bits"

	"github.com/wasmlane/wasmlane/core/group/internal/link"
	"github.com/wasmlane/wasmlane/core/group/internal/vector"
)

const (
	// tiny is the most that goes by teams.
	tiny = 2 << 10
	// small is the most that goes whole through every round of a butterfly.
	small = 16 << 10
)

// barrier also compares the ranks' calls. Every collective begins by the same
// links as it does, so ranks that disagree always meet, and none gets past them.
func (g *Group) barrier() bool { return g.allreduce(nil, nil, 1) }

// allreduce takes elements of unit bytes. That matters only beyond small.
func (g *Group) allreduce(dst, src []byte, unit int) bool {
	switch n := g.Size(); {
	case len(src) <= tiny && len(g.teams.captains) == 1:
		return g.withinTeam(dst, src)
	case len(src) <= tiny:
		return g.throughCaptains(dst, src)
	case n&(n-1) != 0 && len(src) >= n*link.PieceSize:
		// A butterfly would move the whole buffer twice more, for the ranks past a power of two.
		return g.barrier() && g.ringAllreduce(dst, src, unit)
	default:
		// With no teams to speak of, a butterfly begins by the barrier's links.
		return (n <= 2 || len(g.teams.captains) == n || g.barrier()) && g.butterfly(g.order, g.place, dst, src, unit)
	}
}

// merge returns size bytes, to which each rank may contribute a part at an offset of
// its own. As an allreduce, it does the work of a small collective and of its barrier at once.
func (g *Group) merge(size int, part []byte, offset int) ([]byte, bool) {
	all := vector.Grow(&g.scratch, size)
	clear(all)
	copy(all[offset:], part)
	return all, g.allreduce(all, all, 1)
}

// withinTeam has every rank send to every other. With more ranks than cores, each
// then needs its core once, whatever the order in which they get it.
func (g *Group) withinTeam(dst, src []byte) bool {
	ok := true
	for rank := range g.members {
		ok = ok && (rank == g.rank || g.send(rank, src))
	}
	// All combine in order of rank, which for the first two makes no difference.
	next := 0
	if g.rank > 1 {
		earlier := vector.Grow(&g.partial, len(src))
		ok = ok && g.receive(0, earlier, nil)
		for next = 1; next < g.rank; next++ {
			ok = ok && g.receive(next, earlier, earlier)
		}
		g.kernel(dst, earlier, src)
		src = dst
	}
	for ; next < g.Size(); next++ {
		if next != g.rank {
			ok, src = ok && g.receive(next, dst, src), dst
		}
	}
	return ok && deliver(dst, src)
}

func (g *Group) throughCaptains(dst, src []byte) bool {
	captain, mates := g.teams.own[0], g.teams.own[1:]
	if g.rank != captain {
		return g.send(captain, src) && g.receive(captain, dst, nil)
	}
	ok := true
	for _, mate := range mates {
		ok, src = ok && g.receive(mate, dst, src), dst
	}
	ok = ok && g.butterfly(g.teams.captains, g.teams.place, dst, src, 1)
	for _, mate := range mates {
		ok = ok && g.send(mate, dst)
	}
	return ok
}

// butterfly is an allreduce in log N rounds among ranks, of which this one has the given
// place. It needs a power of two, so the first few even places leave their part to their neighbours.
func (g *Group) butterfly(ranks []int, place int, dst, src []byte, unit int) bool {
	if len(ranks) == 1 {
		return deliver(dst, src)
	}
	w := wings{ranks: ranks, size: 1 << (bits.Len(uint(len(ranks))) - 1), unit: unit}
	w.folded = len(ranks) - w.size
	if place >= 2*w.folded {
		w.index = place - w.folded
		return g.round(&w, 1, dst, src)
	}
	neighbour := ranks[place^1]
	if place%2 == 0 {
		return g.send(neighbour, src) && g.receive(neighbour, dst, nil)
	}
	w.index = place / 2
	return g.receive(neighbour, dst, src) && g.round(&w, 1, dst, dst) && g.send(neighbour, dst)
}

// wings are the size ranks that stay in a butterfly, of which this one has the given index.
type wings struct {
	ranks                     []int
	size, folded, index, unit int
}

// round completes the allreduce from the round in which partners are distance apart.
// A large buffer is halved on the way out and doubled on the way back, so the far
// partners, who are on other hosts, get the least.
func (g *Group) round(w *wings, distance int, dst, src []byte) bool {
	if distance == w.size {
		return true
	}
	index := w.index ^ distance
	partner := w.ranks[index+min(index+1, w.folded)]
	// In the last round halving saves no bytes, and would cost a second pass.
	if _, shared := g.link(partner).(*link.Shared); len(src) <= small || shared && 2*distance == w.size {
		return g.exchange(partner, src, partner, dst, src) && g.round(w, 2*distance, dst, dst)
	}
	// Partners have made the same choices so far, and so hold the same part.
	half := len(src) / w.unit / 2 * w.unit
	kept, given, keptSrc, givenSrc := dst[:half], dst[half:], src[:half], src[half:]
	if index < w.index {
		kept, given, keptSrc, givenSrc = given, kept, givenSrc, keptSrc
	}
	return g.exchange(partner, givenSrc, partner, kept, keptSrc) &&
		g.round(w, 2*distance, kept, kept) &&
		g.exchange(partner, kept, partner, given, nil)
}
