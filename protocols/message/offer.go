package message

import (
	"github.com/wasmlane/wasmlane/internal/bufpool"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// pullAhead is how many bytes are pulled before their turn, to keep the lanes busy.
const pullAhead = 1 << 20

// An offer is a large message in the backlog.
type offer struct {
	protocol *Protocol
	sink     rendezvous.Sink
	buffer   *bufpool.Buffer
	ended    bool
	err      error
}

func (p *Protocol) onOffer(arg uint64, body []byte) error {
	id, headerLength := unpackArg(arg)
	fields := wire.Reader{Rest: body}
	descriptor, err := rendezvous.ReadDescriptor(&fields)
	if err != nil {
		return err
	}
	if uint64(len(fields.Rest)) != headerLength {
		return fault.Violation("an offer's header has the wrong length")
	}
	verdict := wire.Accepted
	if !p.config.Consumer.Knows(id) {
		p.config.Consumer.Report(unknownHandler(id))
		verdict = wire.UnknownHandler
	} else if descriptor.Size > p.config.MaxPayload {
		verdict = wire.TooLarge
	}
	if verdict != wire.Accepted {
		p.transfers.DeclineLocked(descriptor, verdict)
		p.session.ReleaseLocked(wire.MessageOffer, len(body))
		return nil
	}
	o := p.newOffer()
	if err := p.transfers.ExpectLocked(&o.sink, descriptor, o); err != nil {
		return err
	}
	p.offers.Push(o)
	p.postpone(wire.MessageOffer, arg, body)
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
	for p.pulled < p.offers.Len() && (p.pulledBytes < pullAhead || p.pulled < 2 && p.pulledBytes <= 64*pullAhead) {
		o := p.offers.At(p.pulled)
		if !o.ended && !p.config.Buffers.Take(o.sink.Size, p) {
			return
		}
		p.pulled++
		if !o.ended {
			p.pulledBytes += o.sink.Size
			o.buffer = bufpool.Get(o.sink.Size)
			o.sink.PullLocked(rendezvous.One(o.buffer.B))
		}
	}
}

// BudgetFreed implements budget.Waiter.
func (p *Protocol) BudgetFreed() {
	go func() {
		p.session.Lock()
		defer p.session.Unlock()
		p.pull()
	}()
}

// TransferredLocked implements rendezvous.Receiver.
func (o *offer) TransferredLocked(err error) {
	o.ended, o.err = true, err
	o.protocol.schedule()
}

// handleOffer runs the handler for the first offer, unless its sender gave up.
func (p *Protocol) handleOffer(arg uint64, body []byte) {
	o := p.offers.At(0)
	if o.err == nil {
		id, _ := unpackArg(arg)
		p.session.Unlock()
		p.config.Consumer.Handle(id, body[rendezvous.DescriptorSize:], o.buffer.B[:o.sink.Size:o.sink.Size])
		p.session.Resume()
	}
	p.offers.Pop()
	p.pulled = max(p.pulled-1, 0)
	if o.buffer != nil {
		o.buffer.Free()
		p.pulledBytes -= o.sink.Size
		p.config.Buffers.Give(o.sink.Size)
	}
	o.buffer, o.ended, o.err = nil, false, nil
	if len(p.spare) < 64 {
		p.spare = append(p.spare, o)
	}
	p.pull()
}
