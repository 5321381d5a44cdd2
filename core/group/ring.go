package group

import "github.com/wasmlane/wasmlane/core/group/internal/vector"

// A ring moves the fewest bytes, over two links, and enters and leaves each host once.

// around returns the rank that is so many places further round the ring.
func (g *Group) around(places int) int { return g.order[(g.place+places+g.Size())%g.Size()] }

func (g *Group) ringAllreduce(dst, src []byte, unit int) bool {
	share := func(buffer []byte, rank int) []byte {
		count := len(buffer) / unit
		start := func(rank int) int { return (count/g.Size()*rank + min(rank, count%g.Size())) * unit }
		return buffer[start(rank):start(rank+1)]
	}
	result := func(rank int) []byte { return share(dst, rank) }
	return g.ringReduce(func(rank int) []byte { return share(src, rank) }, func(_, rank int) []byte { return result(rank) }) &&
		g.ringGather(result)
}

// ringReduce combines each rank's block on its way round to that rank. partial
// says where each step's result goes; the last step's is this rank's own block.
func (g *Group) ringReduce(block func(rank int) []byte, partial func(step, rank int) []byte) bool {
	out := block(g.around(-1))
	for step := 1; step < g.Size(); step++ {
		owner := g.around(-1 - step)
		in := partial(step, owner)
		if !g.exchange(g.around(1), out, g.around(-1), in, block(owner)) {
			return false
		}
		out = in
	}
	return true
}

// ringGather passes each rank's block to all the others.
func (g *Group) ringGather(block func(rank int) []byte) bool {
	for step := 1; step < g.Size(); step++ {
		if !g.exchange(g.around(1), block(g.around(1-step)), g.around(-1), block(g.around(-step)), nil) {
			return false
		}
	}
	return true
}

func (g *Group) allgather(dst, src []byte) bool {
	if len(dst) <= small {
		all, ok := g.merge(len(dst), src, g.rank*len(src))
		return ok && deliver(dst, all)
	}
	assign(g.block(dst, g.rank), src)
	return g.barrier() && g.ringGather(func(rank int) []byte { return g.block(dst, rank) })
}

func (g *Group) reduceScatter(dst, src []byte) bool {
	if g.Size() == 1 {
		return deliver(dst, src)
	}
	if len(src) <= small {
		all := vector.Grow(&g.scratch, len(src))
		return g.allreduce(all, src, 1) && deliver(dst, g.block(all, g.rank))
	}
	if !g.barrier() {
		return false
	}
	// Going round once for each segment bounds the scratch space, and keeps it in the cache.
	for at := 0; at < len(dst); at += segmentSize {
		result := segment(dst, at)
		spare := vector.Grow(&g.scratch, 2*len(result))
		partial := func(step, rank int) []byte {
			if rank == g.rank {
				return result
			}
			return spare[step%2*len(result):][:len(result)]
		}
		if !g.ringReduce(func(rank int) []byte { return segment(g.block(src, rank), at) }, partial) {
			return false
		}
	}
	return true
}

// deliver is assign as the last step of an algorithm.
func deliver(dst, src []byte) bool {
	assign(dst, src)
	return true
}
