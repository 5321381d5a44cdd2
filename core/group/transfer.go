package group

import (
	"errors"
	"fmt"

	"github.com/wasmlane/wasmlane/core/group/internal/link"
)

const (
	// stride is the most pieces that share a write to a stream.
	stride = 8
	// lead is how far an exchange on a stream sends ahead. Taking turns would leave a network idle after each piece.
	lead = 2 << 20
)

// A message goes as pieces, and as one even if it is empty. Where a receive has
// a buffer called with, in gets the combination of that and the message.

func pieceOf(message []byte, at int) []byte {
	return message[min(at, len(message)):min(at+link.PieceSize, len(message))]
}

func hasPiece(message []byte, at int) bool { return at == 0 || at < len(message) }

func (g *Group) send(to int, out []byte) bool {
	ok := g.link(to) != nil
	for at := 0; ok && hasPiece(out, at); {
		at, ok = g.sendPieces(to, out, at)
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

// exchange sends and receives at once. out and in do not overlap, unless they are the
// same and either fit one piece or go to and from one rank that this one shares memory with.
func (g *Group) exchange(to int, out []byte, from int, in, with []byte) bool {
	l := g.link(to)
	if l == nil || g.link(from) == nil {
		return false
	}
	if shared, isShared := l.(*link.Shared); isShared && to == from {
		return g.trade(shared, to, out, in, with)
	}
	ok := true
	for at, sent := 0, 0; ok && (hasPiece(out, sent) || hasPiece(in, at)); at += link.PieceSize {
		// All send a piece before they wait for its like, and send ahead only what needs no receive, so no circle of waits forms.
		for ok && hasPiece(out, sent) && (sent <= at || sent-at < lead && l.Room() >= stride) {
			sent, ok = g.sendPieces(to, out, sent)
		}
		ok = ok && (!hasPiece(in, at) || g.receivePiece(from, in, with, at))
	}
	return ok
}

// sendPieces sends the piece that begins at, with any that the link can add at once, and returns where the next begins.
func (g *Group) sendPieces(to int, out []byte, at int) (next int, ok bool) {
	l, p := g.links[to], g.step(to, out, nil, at)
	if next = at + link.PieceSize; next < len(out) {
		next = at + min(max(l.Room(), 1), stride)*link.PieceSize
		p.Data = out[at:min(next, len(out))]
	}
	return next, g.check(to, l.Send(p))
}

// trade pads the shorter message with empty pieces.
func (g *Group) trade(l *link.Shared, partner int, out, in, with []byte) bool {
	ok, sent, length := true, 0, max(len(out), len(in), 1)
	for ok && sent < min(length, link.Depth*link.PieceSize) {
		sent, ok = g.sendPieces(partner, out, sent)
	}
	for at := 0; ok && at < length; at += link.PieceSize {
		var next []byte
		ahead := (sent - at) / link.PieceSize
		if sent < length {
			next, sent = pieceOf(out, sent), sent+link.PieceSize
		}
		ok = g.check(partner, l.Trade(g.step(partner, in, with, at), ahead, next))
	}
	return ok
}

func (g *Group) receivePiece(from int, in, with []byte, at int) bool {
	return g.check(from, g.links[from].Receive(g.step(from, in, with, at)))
}

// step returns a message's piece, and shows whom this rank turns to with it.
func (g *Group) step(rank int, message, with []byte, at int) *link.Piece {
	g.activity.turnTo(rank)
	p := &g.piece
	p.First, p.Data, p.With, p.Reduce = at == 0, pieceOf(message, at), nil, nil
	if len(with) > 0 {
		p.With, p.Reduce = pieceOf(with, at), g.kernel
	}
	return p
}

// check reports whether to go on after a step with a rank. If not, the group has ended.
func (g *Group) check(rank int, err error) bool {
	if err == nil {
		return !g.over.Load()
	}
	mismatch, ok := errors.AsType[*link.Mismatch](err)
	if !ok {
		g.lost(rank, err)
		return false
	}
	ranks, calls := [...]int{g.job.self.Rank, g.members[rank]}, [...]call{callOf(g.piece.Signature), callOf(mismatch.Theirs)}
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
	if g.links[rank] == nil && g.ctx.Err() == nil {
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
