package group

import (
	"errors"
	"fmt"

	"github.com/wasmlane/wasmlane/core/group/internal/link"
)

// A message goes as pieces, and as one even if it is empty. Where a receive has
// a buffer called with, in gets the combination of that and the message.

func pieceOf(message []byte, at int) []byte {
	return message[at:min(at+link.PieceSize, len(message))]
}

func hasPiece(message []byte, at int) bool { return at == 0 || at < len(message) }

func (g *Group) send(to int, out []byte) bool {
	ok := g.link(to) != nil
	for at := 0; ok && hasPiece(out, at); at += link.PieceSize {
		ok = g.sendPiece(to, out, at)
	}
	return ok
}

func (g *Group) receive(from int, in, with []byte) bool {
	ok := g.link(from) != nil
	for at := 0; ok && hasPiece(in, at); at += link.PieceSize {
		ok = g.receivePiece(from, in, with, at)
	}
	return ok
}

// combine sets dst to the combination of src and a partner's. dst may be src: each piece leaves before its answer lands.
func (g *Group) combine(partner int, dst, src []byte) bool {
	return g.alternate(partner, src, partner, dst, src)
}

// exchange sends and receives at once. out and in do not overlap.
func (g *Group) exchange(to int, out []byte, from int, in, with []byte) bool {
	l := g.link(to)
	if l == nil || g.link(from) == nil {
		return false
	}
	if l.Shared() || len(out) <= link.PieceSize {
		return g.alternate(to, out, from, in, with)
	}
	// Taking turns would leave a network idle for a round trip after each piece.
	sent := make(chan bool, 1)
	go func() {
		ok, p := true, &link.Piece{Signature: g.signature}
		for at := 0; ok && at < len(out); at += link.PieceSize {
			p.First, p.Data = at == 0, pieceOf(out, at)
			ok = g.check(to, l.Send(p))
			g.activity.aside.Add(1)
		}
		sent <- ok
	}()
	ok := g.receive(from, in, with)
	g.activity.turnTo(to)
	return <-sent && ok
}

func (g *Group) alternate(to int, out []byte, from int, in, with []byte) bool {
	ok := true
	for at := 0; ok && (hasPiece(out, at) || hasPiece(in, at)); at += link.PieceSize {
		ok = (!hasPiece(out, at) || g.sendPiece(to, out, at)) && (!hasPiece(in, at) || g.receivePiece(from, in, with, at))
	}
	return ok
}

func (g *Group) sendPiece(to int, out []byte, at int) bool {
	g.activity.turnTo(to)
	g.piece = link.Piece{Signature: g.signature, First: at == 0, Data: pieceOf(out, at)}
	return g.check(to, g.links[to].Send(&g.piece))
}

func (g *Group) receivePiece(from int, in, with []byte, at int) bool {
	g.activity.turnTo(from)
	g.piece = link.Piece{Signature: g.signature, First: at == 0, Data: pieceOf(in, at)}
	if len(with) > 0 {
		g.piece.With, g.piece.Reduce = pieceOf(with, at), g.kernel
	}
	return g.check(from, g.links[from].Receive(&g.piece))
}

// check reports whether to go on after a step with a rank. If not, the group has ended.
func (g *Group) check(rank int, err error) bool {
	if err == nil {
		return g.ctx.Err() == nil
	}
	mismatch, ok := errors.AsType[*link.Mismatch](err)
	if !ok {
		g.lost(rank, err)
		return false
	}
	ranks, calls := [...]int{g.job.self.Rank, g.members[rank]}, [...]call{callOf(g.signature), callOf(mismatch.Theirs)}
	first := 0 // Both ranks tell it alike.
	if rank < g.rank {
		first = 1
	}
	g.fail(&failure{Group: g.name, Cause: causeOf(ErrMismatch), Ranks: ranks[:], Text: fmt.Sprintf(
		"the calls differ: %s called %v, but %s called %v", g.nameOf(ranks[first]), calls[first], g.nameOf(ranks[1-first]), calls[1-first])})
	return false
}

// link returns the link to a member, or nil if the group has ended.
func (g *Group) link(rank int) link.Link {
	if g.links[rank] == nil {
		g.activity.turnTo(rank)
		l, err := g.connect(rank)
		if err != nil {
			g.lost(rank, err)
			return nil
		}
		g.links[rank] = l
	}
	return g.links[rank]
}

// connect has the higher rank open the link. That needs nothing of the lower one's
// caller, so ranks wait only upwards, and never in a circle.
func (g *Group) connect(rank int) (link.Link, error) {
	if rank > g.rank {
		a, err := g.awaitChannel(g.ctx, rank, false)
		if err != nil {
			return nil, err
		}
		return a.offer.Accept(&g.manner)
	}
	conn, err := g.openChannel(g.ctx, rank, false)
	if err != nil {
		return nil, err
	}
	return link.Open(g.ctx, conn, &g.manner, g.job.declined(g.members[rank]))
}
