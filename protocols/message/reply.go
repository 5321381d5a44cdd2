package message

import (
	"context"
	"fmt"
	"time"

	"github.com/wasmlane/wasmlane/internal/bufpool"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// Reply is Send that never sleeps: what cannot leave now is copied, within a budget.
func (p *Protocol) Reply(id ID, header, payload []byte) error {
	if len(header) > MaxHeader {
		return headerTooLarge(header)
	}
	if p.session.Eager(sdk.OpMessage, len(payload)) {
		return p.session.Enqueue(wire.Message, packArg(id, header), header, payload)
	}
	r := &largeReply{protocol: p, size: len(payload)}
	if !p.peerKeepsUp(len(payload)) {
		r.copy = bufpool.Copy(payload)
		return r.offer(id, header, r.copy.B)
	}
	ended := r.ended.Ticket()
	if err := r.offer(id, header, payload); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(len(payload))*byteTime)
	defer cancel()
	if p.session.Task().Spin(ctx, ended) {
		p.replyMisses.Store(0)
	} else {
		r.goOnFrom(bufpool.Copy(payload), ended)
	}
	return nil
}

const (
	// byteTime bounds Reply's attempt to do without a copy, while other traffic keeps its spin going.
	byteTime = time.Nanosecond
	// Each failure in a row doubles the replies that are then copied at once, so many times.
	// The first says little: the peer may have had to find a buffer.
	mostDoublings = 6
	// Where memory is not shared, the peer's answers take longer than a copy of less than worthATrip.
	worthATrip = 1 << 20
)

// peerKeepsUp guesses whether the peer would take a payload in about the time that it takes to copy it.
func (p *Protocol) peerKeepsUp(size int) bool {
	if p.session.Sharing() == nil && size < worthATrip {
		return false
	}
	p.session.Lock()
	defer p.session.Unlock()
	if p.copiesAhead > 0 {
		p.copiesAhead--
		return false
	}
	// A backlog on this side means that the peer does not wait for each reply.
	return !p.session.MayMove() && p.replyBytes == 0 && p.offers.Len() <= 1
}

// A largeReply is one on its way by rendezvous. The session's lock guards it.
type largeReply struct {
	protocol *Protocol
	size     int
	// transfer is zero until it has been announced.
	transfer uint64
	// copy is nil while the payload is read from the caller's buffer.
	copy  *bufpool.Buffer
	ended progress.Signal
}

func (r *largeReply) offer(id ID, header, payload []byte) error {
	p := r.protocol
	p.session.Lock()
	defer p.session.Unlock()
	if p.replyBytes >= p.config.ReplyBytes {
		r.copy.Free()
		return fault.NotSent(fmt.Errorf("%w: %d bytes of replies wait for the peer", fault.ErrBudget, p.replyBytes))
	}
	descriptor, err := p.transfers.OfferLocked(sdk.OpMessage, rendezvous.One(payload), r.endLocked)
	if err != nil {
		return err
	}
	if p.replyBytes += r.size; r.copy == nil {
		p.transfers.UnpinnedLocked(descriptor.ID)
	}
	var head [rendezvous.DescriptorSize]byte
	if err := p.session.Enqueue(wire.MessageOffer, packArg(id, header), descriptor.Append(head[:0]), header); err != nil {
		p.transfers.WithdrawLocked(descriptor.ID, err)
		return err
	}
	r.transfer = descriptor.ID
	return nil
}

// goOnFrom lets go of the caller's buffer.
func (r *largeReply) goOnFrom(own *bufpool.Buffer, ended progress.Ticket) {
	p := r.protocol
	p.session.Lock()
	defer p.session.Unlock()
	if ended.Ready() {
		own.Free()
		return
	}
	r.copy, p.copiesAhead = own, 1<<min(p.replyMisses.Add(1)-1, mostDoublings)-1
	p.transfers.ReplaceLocked(r.transfer, rendezvous.One(own.B))
}

func (r *largeReply) endLocked(err error) {
	r.protocol.replyBytes -= r.size
	r.copy.Free()
	if err != nil && r.transfer != 0 {
		r.protocol.failLocked(err)
	}
	r.ended.Fire()
}

// ReplyBytesLocked returns the size of the large replies that have yet to leave.
func (p *Protocol) ReplyBytesLocked() int { return p.replyBytes }
