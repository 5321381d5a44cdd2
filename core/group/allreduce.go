package group

import (
	"math/bits"

	"github.com/wasmlane/wasmlane/core/group/internal/link"
	"github.com/wasmlane/wasmlane/core/group/internal/vector"
)

// small is the most that goes whole through every round of the butterfly.
const small = 16 << 10

// barrier also compares the ranks' calls. Every collective begins with the
// butterfly's pairs, so ranks that disagree always meet, and none gets past them.
func (g *Group) barrier() bool { return g.butterfly(nil, nil, 1) }

func (g *Group) allreduce(dst, src []byte, unit int) bool {
	// The butterfly would move the whole buffer twice more, for the ranks past a power of two.
	if n := g.Size(); n&(n-1) != 0 && len(src) >= n*link.PieceSize {
		return g.barrier() && g.ringAllreduce(dst, src, unit)
	}
	return g.butterfly(dst, src, unit)
}

// merge returns size bytes, to which each rank may contribute a part at an offset
// of its own. It takes no more rounds than the barrier that it replaces.
func (g *Group) merge(size int, part []byte, offset int) ([]byte, bool) {
	all := vector.Grow(&g.scratch, size)
	clear(all)
	copy(all[offset:], part)
	return all, g.butterfly(all, all, 1)
}

// butterfly is an allreduce in log N rounds, of elements of unit bytes. It needs a
// power of two, so the first few even places leave their part to their neighbours.
func (g *Group) butterfly(dst, src []byte, unit int) bool {
	n := g.Size()
	if n == 1 {
		assign(dst, src)
		return true
	}
	w := wings{size: 1 << (bits.Len(uint(n)) - 1), unit: unit}
	w.folded = n - w.size
	if g.place >= 2*w.folded {
		w.index = g.place - w.folded
		return g.round(&w, 1, dst, src)
	}
	neighbour := g.order[g.place^1]
	if g.place%2 == 0 {
		return g.send(neighbour, src) && g.receive(neighbour, dst, nil)
	}
	w.index = g.place / 2
	return g.receive(neighbour, dst, src) && g.round(&w, 1, dst, dst) && g.send(neighbour, dst)
}

// wings are the ranks that stay in a butterfly, of which this one has the given index.
type wings struct{ size, folded, index, unit int }

// round completes the allreduce from the round in which partners are distance apart.
// A large buffer is halved on the way out and doubled on the way back, so the far
// partners, who are on other hosts, get the least.
func (g *Group) round(w *wings, distance int, dst, src []byte) bool {
	if distance == w.size {
		return true
	}
	index := w.index ^ distance
	partner := g.order[index+min(index+1, w.folded)]
	l := g.link(partner)
	if l == nil {
		return false
	}
	// In the last round halving saves no bytes, and would cost a second pass.
	if len(src) <= small || 2*distance == w.size && l.Shared() {
		return g.combine(partner, dst, src) && g.round(w, 2*distance, dst, dst)
	}
	half := len(src) / w.unit / 2 * w.unit
	kept, given, keptSrc, givenSrc := dst[:half], dst[half:], src[:half], src[half:]
	if index < w.index {
		kept, given, keptSrc, givenSrc = given, kept, givenSrc, keptSrc
	}
	// Partners have made the same choices so far, and so hold the same part.
	return g.exchange(partner, givenSrc, partner, kept, keptSrc) &&
		g.round(w, 2*distance, kept, kept) &&
		g.exchange(partner, kept, partner, given, nil)
}
