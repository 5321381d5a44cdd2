package message

import (
	"errors"

	"github.com/wasmlane/wasmlane/internal/bufpool"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/sharedmem"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

const (
	// pullAhead is how many bytes are pulled before their turn, to keep the lanes
	// busy. Behind one message of up to pairedSize, one more is pulled in any case.
	pullAhead  = 512 << 10
	pairedSize = 64 << 20
	maxSpare   = 64
)

// An offer is a large message in the backlog. Its payload comes in one of three
// ways: into a pooled buffer, in a loan, or where its handler says.
type offer struct {
	protocol *Protocol
	sink     rendezvous.Sink
	buffer   *bufpool.Buffer
	loan     *sharedmem.Memory
	incoming *Incoming
	ended    bool
	err      error
}

func isOffer(kind wire.Kind) bool { return kind == wire.MessageOffer || kind == wire.MessageLoan }

func (o *offer) ready() bool { return o.ended || o.incoming != nil }

func (p *Protocol) onOffer(kind wire.Kind, arg uint64, body []byte) error {
	id, headerLength := unpackArg(arg)
	fields := wire.Reader{Rest: body}
	descriptor, err := rendezvous.ReadDescriptor(&fields)
	var bufferID, capacity uint64
	if kind == wire.MessageLoan {
		bufferID, capacity = fields.Word(), fields.Word()
	}
	if err != nil || fields.Short || uint64(len(fields.Rest)) != headerLength {
		return fault.Violation("a malformed offer")
	}
	form := p.config.Consumer.Form(id)
	if form == Unknown {
		p.config.Consumer.Report(unknownHandler(id))
		p.session.ReleaseLocked(kind, len(body))
		return p.transfers.RefuseLocked(descriptor, wire.UnknownHandler)
	}
	loan := p.loans.BorrowLocked(bufferID, capacity, descriptor.Size)
	if loan == nil && form == Whole && descriptor.Size > p.config.MaxPayload {
		p.session.ReleaseLocked(kind, len(body))
		return p.transfers.RefuseLocked(descriptor, wire.TooLarge)
	}
	o := p.newOffer()
	if err := p.transfers.ExpectLocked(&o.sink, descriptor, o); err != nil {
		loan.Release()
		return err
	}
	if loan != nil {
		o.loan, o.ended = loan, true
		o.sink.DeclineLocked(wire.InPlace)
	} else if form == Placed {
		o.incoming = &Incoming{Size: descriptor.Size, session: p.session, offer: o}
	}
	p.offers.Push(o)
	p.postpone(kind, arg, body)
	p.pull()
	return nil
}

func (p *Protocol) newOffer() *offer {
	if last := len(p.spare) - 1; last >= 0 {
		o := p.spare[last]
		p.spare = p.spare[:last]
		return o
	}
	return &offer{protocol: p}
}

// pull gives buffers to the offers that are next in line.
func (p *Protocol) pull() {
	for p.pulled < p.offers.Len() && (p.pulledBytes < pullAhead || p.pulled < 2 && p.pulledBytes <= pairedSize) {
		o := p.offers.At(p.pulled)
		if !o.ready() && !p.config.Buffers.Take(o.sink.Size, p) {
			return
		}
		p.pulled++
		if !o.ready() {
			p.pulledBytes += o.sink.Size
			o.buffer = bufpool.Get(o.sink.Size)
			o.sink.PullLocked(rendezvous.One(o.buffer.B))
		}
	}
}

// BudgetFreed implements budget.Waiter.
func (p *Protocol) BudgetFreed() { p.session.Soon(p.pull) }

// TransferredLocked implements rendezvous.Receiver.
func (o *offer) TransferredLocked(err error) {
	o.ended, o.err = true, err
	if o.incoming != nil && o.incoming.asked {
		o.incoming.op.Complete(err)
	}
	o.protocol.schedule()
}

// handleOffer runs the handler for the first offer, unless its sender gave up.
func (p *Protocol) handleOffer(arg uint64, body []byte) {
	o := p.offers.At(0)
	p.broken = p.broken || o.err != nil && !errors.Is(o.err, fault.ErrCancelledByPeer)
	if size := o.sink.Size; o.err == nil && !p.broken {
		id, headerLength := unpackArg(arg)
		header := body[len(body)-int(headerLength):]
		p.session.Unlock()
		switch {
		case o.incoming != nil:
			p.config.Consumer.HandleIncoming(id, header, o.incoming)
		case o.loan != nil:
			p.config.Consumer.Handle(id, header, o.loan.Bytes[:size:size])
		default:
			p.config.Consumer.Handle(id, header, o.buffer.B[:size:size])
		}
		p.session.Resume()
	}
	p.offers.Pop()
	p.pulled = max(p.pulled-1, 0)
	o.free()
	p.pull()
}

func (o *offer) free() {
	p := o.protocol
	switch {
	case o.incoming != nil:
		o.incoming.closeLocked(errHandlerReturned)
	case o.loan != nil:
		p.loans.ReturnLocked(o.sink.ID, o.loan)
	case o.buffer != nil:
		o.buffer.Free()
		p.pulledBytes -= o.sink.Size
		p.config.Buffers.Give(o.sink.Size)
	}
	if *o = (offer{protocol: p, sink: o.sink}); len(p.spare) < maxSpare {
		p.spare = append(p.spare, o)
	}
}
