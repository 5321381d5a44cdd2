package group

import (
	"context"

	"github.com/wasmlane/wasmlane/core/group/internal/vector"
)

// Barrier returns when every rank has called it.
//
// Like every collective, it fails the group for all ranks if ctx ends during the call.
func (g *Group) Barrier(ctx context.Context) error {
	return g.collective(ctx, call{kind: barrierKind}, nil, g.barrier)
}

// Allreduce sets every rank's dst to the combination of all ranks' src. In place, dst is src.
func Allreduce[T Element](ctx context.Context, g *Group, dst, src []T, op Op) error {
	c, to, from := call{kind: allreduceKind, element: typeOf[T](), op: op, count: len(src)}, vector.Bytes(dst), vector.Bytes(src)
	return g.collective(ctx, c, c.fit("dst", to, from, 1, 0), func() bool { return g.allreduce(to, from, c.element.Size()) })
}

// Reduce is Allreduce for the root alone. Other ranks' dst is not used.
func Reduce[T Element](ctx context.Context, g *Group, dst, src []T, op Op, root int) error {
	c, to, from := call{kind: reduceKind, element: typeOf[T](), op: op, root: root, count: len(src)}, vector.Bytes(dst), vector.Bytes(src)
	return g.collective(ctx, c, g.atRoot(c, c.fit("dst", to, from, 1, 0)), func() bool { return g.reduce(to, from, root) })
}

// ReduceScatter combines all ranks' src, which has a block of len(dst) for each
// rank, and sets dst to this rank's block of the result. In place, dst is that block of src.
func ReduceScatter[T Element](ctx context.Context, g *Group, dst, src []T, op Op) error {
	c, to, from := call{kind: reduceScatterKind, element: typeOf[T](), op: op, count: len(dst)}, vector.Bytes(dst), vector.Bytes(src)
	return g.collective(ctx, c, c.fit("src", from, to, g.Size(), g.rank), func() bool { return g.reduceScatter(to, from) })
}

// Broadcast sets every rank's data to the root's.
func Broadcast[T Element](ctx context.Context, g *Group, data []T, root int) error {
	c := call{kind: broadcastKind, element: typeOf[T](), root: root, count: len(data)}
	return g.collective(ctx, c, nil, func() bool { return g.broadcast(vector.Bytes(data), root) })
}

// Allgather sets every rank's dst to all ranks' src, in order of rank. In place, src is this rank's block of dst.
func Allgather[T Element](ctx context.Context, g *Group, dst, src []T) error {
	c, to, from := call{kind: allgatherKind, element: typeOf[T](), count: len(src)}, vector.Bytes(dst), vector.Bytes(src)
	return g.collective(ctx, c, c.fit("dst", to, from, g.Size(), g.rank), func() bool { return g.allgather(to, from) })
}

// Gather is Allgather for the root alone. Other ranks' dst is not used.
func Gather[T Element](ctx context.Context, g *Group, dst, src []T, root int) error {
	c, to, from := call{kind: gatherKind, element: typeOf[T](), root: root, count: len(src)}, vector.Bytes(dst), vector.Bytes(src)
	return g.collective(ctx, c, g.atRoot(c, c.fit("dst", to, from, g.Size(), g.rank)), func() bool { return g.gather(to, from, root) })
}

// Scatter sets each rank's dst to its block of the root's src. Other ranks' src
// is not used. In place, the root's dst is its block of src.
func Scatter[T Element](ctx context.Context, g *Group, dst, src []T, root int) error {
	c, to, from := call{kind: scatterKind, element: typeOf[T](), root: root, count: len(dst)}, vector.Bytes(dst), vector.Bytes(src)
	return g.collective(ctx, c, g.atRoot(c, c.fit("src", from, to, g.Size(), g.rank)), func() bool { return g.scatter(to, from, root) })
}

// AllToAll sends block j of rank i's src to block i of rank j's dst. In place, dst is src.
func AllToAll[T Element](ctx context.Context, g *Group, dst, src []T) error {
	c, to, from := call{kind: allToAllKind, element: typeOf[T](), count: len(src)}, vector.Bytes(dst), vector.Bytes(src)
	misuse := c.fit("dst", to, from, 1, 0)
	if len(src)%g.Size() != 0 {
		misuse = badArgument("the length of src is %d, which %d ranks cannot share evenly", len(src), g.Size())
	}
	return g.collective(ctx, c, misuse, func() bool { return g.allToAll(to, from) })
}

// fit checks that whole has so many blocks like part, and that part is its block own or lies elsewhere.
func (c call) fit(name string, whole, part []byte, blocks, own int) error {
	if len(whole) != blocks*len(part) {
		return badArgument("the length of %s is %d, and must be %d", name, len(whole)/c.element.Size(), blocks*c.count)
	}
	if offset, overlap := vector.Offset(whole, part); overlap && offset != own*len(part) {
		return badArgument("dst and src overlap, but not as they do in place")
	}
	return nil
}

func (g *Group) atRoot(c call, misuse error) error {
	if g.rank != c.root {
		return nil
	}
	return misuse
}

// block returns one of a buffer's equal blocks, which are in order of rank.
func (g *Group) block(buffer []byte, rank int) []byte {
	size := len(buffer) / g.Size()
	return buffer[rank*size:][:size]
}

// assign is copy, which it skips in place.
func assign(dst, src []byte) {
	if len(src) > 0 && &dst[0] != &src[0] {
		copy(dst, src)
	}
}
