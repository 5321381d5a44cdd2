package group

import (
	"context"
	"fmt"

	"github.com/wasmlane/wasmlane/core/group/internal/link"
	"github.com/wasmlane/wasmlane/core/group/internal/vector"
)

// A kind is one of the collectives.
type kind uint8

const (
	barrierKind kind = iota + 1
	joinKind
	dupKind
	splitKind
	shrinkKind
	allreduceKind
	reduceScatterKind
	allgatherKind
	allToAllKind
	// The rest have a root.
	broadcastKind
	reduceKind
	gatherKind
	scatterKind
)

var kindNames = [...]string{
	barrierKind: "barrier", joinKind: "join", dupKind: "dup", splitKind: "split", shrinkKind: "shrink",
	allreduceKind: "allreduce", reduceScatterKind: "reduce-scatter", allgatherKind: "allgather", allToAllKind: "all-to-all",
	broadcastKind: "broadcast", reduceKind: "reduce", gatherKind: "gather", scatterKind: "scatter",
}

func (k kind) String() string {
	if int(k) >= len(kindNames) {
		return "an unknown collective"
	}
	return kindNames[k]
}

func (k kind) rooted() bool  { return k >= broadcastKind }
func (k kind) reduces() bool { return k == allreduceKind || k == reduceKind || k == reduceScatterKind }

// A call is what all ranks must agree on.
type call struct {
	kind    kind
	element vector.Type
	op      Op
	root    int
	// count is the number of elements in one rank's share.
	count int
}

func (c call) signature() link.Signature {
	return link.Signature{uint64(c.kind) | uint64(c.element)<<8 | uint64(c.op)<<16 | uint64(c.root)<<32, uint64(c.count)}
}

func callOf(s link.Signature) call {
	return call{kind: kind(s[0]), element: vector.Type(s[0] >> 8), op: Op(s[0] >> 16), root: int(s[0] >> 32), count: int(s[1])}
}

func (c call) String() string {
	if c.element == 0 {
		return c.kind.String()
	}
	text := fmt.Sprintf("%v(%v, length %d", c.kind, c.element, c.count)
	if c.kind.reduces() {
		text += fmt.Sprint(", ", c.op)
	}
	if c.kind.rooted() {
		text += fmt.Sprint(", root ", c.root)
	}
	return text + ")"
}

// collective runs an algorithm as this rank's part in c, unless misuse says what is wrong with its buffers.
//
// Algorithms, and the transfers that they are made of, report whether they
// succeeded. When one has not, the group has ended, and knows why.
func (g *Group) collective(ctx context.Context, c call, misuse error, algorithm func() bool) error {
	// Without an operator, sums of bytes serve to merge small contributions; see Group.merge.
	kernel := vector.For(vector.Uint8, Sum)
	if c.kind.reduces() {
		kernel = vector.For(c.element, c.op)
	}
	switch {
	case kernel == nil:
		misuse = badArgument("%v is not Sum, Product, Min or Max", c.op)
	case c.root < 0 || c.root >= g.Size():
		misuse = badArgument("the root is %d, in a group of %d", c.root, g.Size())
	case misuse != nil:
	case g.over.Load():
		return g.ended(c.kind.String())
	case ctx.Err() != nil:
		misuse = ctx.Err()
	case !g.running.TryLock():
		misuse = badArgument("another collective is under way; use Dup to run two at once")
	}
	if misuse != nil {
		return &Error{Op: c.kind.String(), Group: g.name, Err: misuse}
	}
	g.piece.Signature, g.kernel = c.signature(), kernel
	g.watch(ctx)
	g.activity.enter(c.kind)
	if ctx.Err() != nil {
		g.giveUp(ctx) // It may have ended too early for its watcher.
	}
	ok := !g.over.Load() && algorithm()
	g.activity.leave(ok)
	g.piece.Data, g.piece.With = nil, nil // They would keep the caller's buffers alive.
	g.running.Unlock()
	if ok {
		return nil
	}
	return withContext(ctx, g.ended(c.kind.String()))
}

// withContext makes a group's failure match the context's error too, since another rank's same deadline may have come first.
func withContext(ctx context.Context, err *Error) error {
	if f, ok := err.Err.(*failure); ok && ctx.Err() != nil { //nolint:errorlint // It is not wrapped.
		own := *f
		own.local, err.Err = ctx.Err(), &own
	}
	return err
}
