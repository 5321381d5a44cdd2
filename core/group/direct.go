package group

import "github.com/wasmlane/wasmlane/core/group/internal/vector"

// In these collectives each block has one destination, so a large one goes straight there.

func (g *Group) gather(dst, src []byte, root int) bool {
	if size := g.Size() * len(src); size <= small {
		all, ok := g.merge(size, src, g.rank*len(src))
		return ok && (g.rank != root || deliver(dst, all))
	}
	ok := g.barrier()
	if g.rank != root {
		return ok && g.send(root, src)
	}
	for step := 1; ok && step < g.Size(); step++ {
		ok = g.receive(g.around(step), g.block(dst, g.around(step)), nil)
	}
	return ok && deliver(g.block(dst, root), src)
}

func (g *Group) scatter(dst, src []byte, root int) bool {
	if g.rank != root {
		src = nil
	}
	if size := g.Size() * len(dst); size <= small {
		all, ok := g.merge(size, src, 0)
		return ok && deliver(dst, g.block(all, g.rank))
	}
	ok := g.barrier()
	if g.rank != root {
		return ok && g.receive(root, dst, nil)
	}
	for step := 1; ok && step < g.Size(); step++ {
		ok = g.send(g.around(step), g.block(src, g.around(step)))
	}
	return ok && deliver(dst, g.block(src, root))
}

func (g *Group) allToAll(dst, src []byte) bool {
	n := g.Size()
	if n*len(src) <= small {
		all, ok := g.merge(n*len(src), src, g.rank*len(src))
		for rank := 0; ok && rank < n; rank++ {
			copy(g.block(dst, rank), g.block(g.block(all, rank), g.rank))
		}
		return ok
	}
	_, inPlace := vector.Offset(dst, src)
	ok := g.barrier()
	for step := 0; ok && step < n; step++ {
		// The partner's partner is this rank.
		partner := g.order[(step-g.place+n)%n]
		in, out := g.block(dst, partner), g.block(src, partner)
		switch {
		case partner == g.rank:
			assign(in, out)
		case !inPlace:
			ok = g.exchange(partner, out, partner, in, nil)
		default:
			for at := 0; ok && at < len(in); at += segmentSize {
				saved := vector.Grow(&g.scratch, len(segment(out, at)))
				copy(saved, segment(out, at))
				ok = g.exchange(partner, saved, partner, segment(in, at), nil)
			}
		}
	}
	return ok
}
