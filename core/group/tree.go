package group

import (
	"slices"

	"github.com/wasmlane/wasmlane/core/group/internal/link"
	"github.com/wasmlane/wasmlane/core/group/internal/vector"
)

// segmentSize is how much a rank takes in before it passes that on.
const segmentSize = 4 * link.PieceSize

func segment(buffer []byte, at int) []byte { return buffer[at:min(at+segmentSize, len(buffer))] }

// tree returns this rank's parent, or -1 at the root, and appends its children, the farthest first.
// With a segment for every rank the tree is a chain, in which no rank handles a byte twice. Otherwise it is binomial.
func (g *Group) tree(root, size int, children []int) (int, []int) {
	n := g.Size()
	depth := (g.place - slices.Index(g.order, root) + n) % n
	up, reach := depth&-depth, depth&-depth
	if depth == 0 {
		reach = n
	}
	if size >= n*segmentSize {
		up, reach = 1, 2
	}
	for down := 1; down < reach && depth+down < n; down *= 2 {
		children = append(children, g.around(down))
	}
	if slices.Reverse(children); depth == 0 {
		return -1, children
	}
	return g.around(-up), children
}

// maxChildren is the logarithm of maxSize.
const maxChildren = 20

func (g *Group) broadcast(data []byte, root int) bool {
	if len(data) <= small {
		if g.rank == root {
			_, ok := g.merge(len(data), data, 0)
			return ok
		}
		all, ok := g.merge(len(data), nil, 0)
		return ok && deliver(data, all)
	}
	parent, children := g.tree(root, len(data), make([]int, 0, maxChildren))
	ok := g.barrier()
	for at := 0; ok && at < len(data); at += segmentSize {
		ok = parent < 0 || g.receive(parent, segment(data, at), nil)
		for _, child := range children {
			ok = ok && g.send(child, segment(data, at))
		}
	}
	return ok
}

func (g *Group) reduce(dst, src []byte, root int) bool {
	if len(src) <= small {
		if g.rank != root {
			dst = vector.Grow(&g.scratch, len(src))
		}
		return g.allreduce(dst, src, 1)
	}
	parent, children := g.tree(root, len(src), make([]int, 0, maxChildren))
	ok := g.barrier()
	for at := 0; ok && at < len(src); at += segmentSize {
		sofar := segment(src, at)
		result := vector.Grow(&g.scratch, len(sofar))
		if parent < 0 {
			result = segment(dst, at)
		}
		for _, child := range slices.Backward(children) {
			ok, sofar = ok && g.receive(child, result, sofar), result
		}
		if parent < 0 {
			assign(result, sofar)
		} else {
			ok = ok && g.send(parent, sofar)
		}
	}
	return ok
}
