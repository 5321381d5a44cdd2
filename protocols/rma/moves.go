package rma

import (
	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// Where a lane's card can reach the peer's memory, a put or get is one move, in
// which the owner's processor has no part. The owner must first pin the region and
// say where it is. Until then, and after any failure, it serves the access itself.

// maxExposures bounds one endpoint's table, which starts anew when it is full.
const maxExposures = 1024

// An exposure is a key on one lane.
type exposure struct {
	token token
	lane  uint64
}

// A sighting is what is known of an exposure. Its place is zero until the owner has told it.
type sighting struct {
	asked bool
	place hostfabric.Place
}

// move starts an access as a move, or returns nil.
func (c *Client) move(op sdk.Op, key *Key, offset int, local []byte) *session.Op {
	if !c.session.MayMove() || len(local) == 0 {
		return nil
	}
	c.session.Lock()
	defer c.session.Unlock()
	lane := c.session.MoverLocked(op, len(local))
	if lane == nil {
		return nil
	}
	place, known := c.placeLocked(exposure{key.token, lane.ID()})
	if !known {
		return nil
	}
	kind := wire.GetLarge
	if op == sdk.OpPut {
		kind = wire.PutOffer
	}
	r := c.newRequestLocked(kind, local)
	if !lane.MoveLocked(r, local, place.Plus(offset), op == sdk.OpPut) {
		r.finishLocked(nil)
		r.Recycle()
		return nil
	}
	r.lane, r.token, r.offset = lane, key.token, offset
	c.session.CountPayloads(len(local), 1)
	return &r.Op
}

// placeLocked asks at a key's second use, since many keys have only one.
func (c *Client) placeLocked(e exposure) (hostfabric.Place, bool) {
	seen, again := c.exposures[e]
	if seen.asked {
		return seen.place, seen.place != hostfabric.Place{}
	}
	if c.exposures == nil || len(c.exposures) >= maxExposures {
		c.exposures = map[exposure]sighting{}
	}
	if c.exposures[e] = (sighting{asked: again}); again {
		r := c.newRequestLocked(wire.Expose, nil)
		r.exposure = e
		var space [24]byte
		if err := c.session.Enqueue(wire.Expose, r.id, wire.AppendWords(e.token.append(space[:0]), e.lane), nil); err != nil {
			r.finishLocked(err)
		}
	}
	return hostfabric.Place{}, false
}

// exposedLocked takes the answer to an Expose, for which no caller waits.
func (r *request) exposedLocked(err error) {
	if _, listed := r.client.exposures[r.exposure]; listed && err == nil {
		r.client.exposures[r.exposure] = sighting{true, hostfabric.Place{Address: r.values[0], Key: r.values[1]}}
	}
	r.Recycle()
}

// MovedLocked implements session.Initiator.
func (r *request) MovedLocked(done bool) {
	if r.lane = nil; done {
		r.finishLocked(nil)
	} else if err := r.askOwnerLocked(); err != nil {
		r.finishLocked(fault.Unknown(fault.Cause(err)))
	}
}

// askOwnerLocked makes the access again. If its key was to blame, the owner says so.
func (r *request) askOwnerLocked() error {
	c := r.client
	var space [48]byte
	if r.kind == wire.GetLarge {
		return c.session.Enqueue(wire.GetLarge, r.id, wire.AppendWords(r.token.append(space[:0]), uint64(r.offset), uint64(len(r.dst))), nil)
	}
	offer, err := c.transfers.OfferLocked(sdk.OpPut, rendezvous.One(r.dst), r.finishLocked)
	if err != nil {
		return err
	}
	r.offer = offer.ID
	if err := c.session.Enqueue(wire.PutOffer, 0, wire.AppendWords(r.token.append(offer.Append(space[:0])), uint64(r.offset)), nil); err != nil {
		c.transfers.WithdrawLocked(offer.ID, fault.Unknown(fault.Cause(err)))
	}
	return nil
}

// expose answers an Expose. Pinning a large region takes long, and so happens aside.
func (s *server) expose(id uint64, secret token, laneID uint64, bodyLength int) {
	pinner := s.session.PinnerLocked(laneID)
	s.session.Soon(func() {
		s.session.Unlock()
		var place hostfabric.Place
		if g, found := s.registry.find(secret); found && pinner != nil {
			place = g.region.expose(pinner, g.key.rights)
		}
		s.session.Lock()
		s.answer(wire.Expose, id, bodyLength, [3]uint64{place.Address, place.Key}, nil)
	})
}
