package rma

import (
	"context"
	"fmt"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// A Client reaches one peer's regions. Where a method returns an Op, the buffer
// is in use until that is complete; without one the access has happened.
type Client struct {
	session   *session.Session
	transfers *rendezvous.Transfers
	mappings  mappings

	// Guarded by the session's lock.
	ended     error
	lastID    uint64
	requests  map[uint64]*request
	finished  progress.Signal
	exposures map[exposure]sighting
}

// Attach adds both sides of the protocol to s.
func (r *Registry) Attach(s *session.Session, transfers *rendezvous.Transfers) *Client {
	s.Register(&server{r, s, transfers}, wire.Put, wire.PutOffer, wire.Get, wire.GetLarge, wire.Atomic, wire.MapRegion, wire.Expose)
	c := &Client{session: s, transfers: transfers, requests: map[uint64]*request{}}
	s.Register(c, wire.Result, wire.GetData, wire.GetOffer)
	return c
}

// Put writes src at offset.
func (c *Client) Put(ctx context.Context, key *Key, offset int, src []byte) (*session.Op, error) {
	m, err := c.reach(ctx, key, Write, offset, len(src))
	if m != nil {
		copy(m.data[offset:], src)
		if c.leave(m, len(src)) {
			return nil, nil
		}
	}
	if err != nil {
		return nil, err
	}
	var space [24]byte
	head := wire.AppendWords(key.token.append(space[:0]), uint64(offset))
	if c.session.Eager(sdk.OpPut, len(src)) {
		return c.ask(ctx, wire.Put, head, src, nil)
	}
	if op := c.move(sdk.OpPut, key, offset, src); op != nil {
		return op, nil
	}
	return c.transfers.Send(ctx, sdk.OpPut, wire.PutOffer, 0, head, nil, rendezvous.One(src))
}

// Get fills dst from offset.
func (c *Client) Get(ctx context.Context, key *Key, offset int, dst []byte) (*session.Op, error) {
	m, err := c.reach(ctx, key, Read, offset, len(dst))
	if m != nil {
		copy(dst, m.data[offset:])
		if c.leave(m, len(dst)) {
			return nil, nil
		}
	}
	if err != nil {
		return nil, err
	}
	kind := wire.GetLarge
	if len(dst) <= wire.MaxInlineGet && c.session.Eager(sdk.OpGet, len(dst)) {
		kind = wire.Get
	} else if op := c.move(sdk.OpGet, key, offset, dst); op != nil {
		return op, nil
	}
	var space [32]byte
	return c.ask(ctx, kind, wire.AppendWords(key.token.append(space[:0]), uint64(offset), uint64(len(dst))), nil, dst)
}

// Atomic changes the word at offset. It returns what that was before, or an Op for Fetched.
func (c *Client) Atomic(ctx context.Context, key *Key, offset int, change Change) (uint64, *session.Op, error) {
	if offset&(change.Width-1) != 0 || change.Operator >= operators {
		return 0, nil, fault.NotSent(change.explain(offset))
	}
	m, err := c.reach(ctx, key, Atomics, offset, change.Width)
	if m != nil {
		old, err := change.apply(m.data[offset:][:change.Width])
		// It came before the region's Close, or at worst beside it.
		c.leave(m, change.Width)
		return old, nil, err
	}
	if err != nil {
		return 0, nil, err
	}
	var space [48]byte
	head := wire.AppendWords(key.token.append(space[:0]), uint64(offset), uint64(change.Width)<<8|uint64(change.Operator), change.Operand, change.Comparand)
	op, err := c.ask(ctx, wire.Atomic, head, nil, nil)
	return 0, op, err
}

func (c Change) explain(offset int) error {
	if c.Operator >= operators {
		return fmt.Errorf("%w: there is no atomic operation %d", fault.ErrOutOfBounds, c.Operator)
	}
	return fmt.Errorf("%w: offset %d is not a multiple of %d", fault.ErrMisaligned, offset, c.Width)
}

// Fetched finishes an Op from Atomic, and returns the word's old value.
func Fetched(ctx context.Context, op *session.Op) (uint64, error) {
	values, err := valuesOf(ctx, op)
	return values[0], err
}

// Fence waits until every access that was started before has ended.
func (c *Client) Fence(ctx context.Context) error {
	if err := session.Drain(ctx, c.session, "earlier remote memory operations", &c.finished, c.requests, nil); err != nil {
		return err
	}
	return c.transfers.Drain(ctx, sdk.OpPut)
}

// End implements session.Protocol.
func (c *Client) End(cause error) {
	c.ended = cause
	for _, r := range c.requests {
		r.finishLocked(fault.Unknown(cause))
	}
	c.mappings.close()
}
