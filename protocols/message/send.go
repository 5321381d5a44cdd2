package message

import (
	"context"
	"fmt"

	"github.com/wasmlane/wasmlane/internal/bufpool"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// Send commits one message. If it returns an Op, payload is in use until that is complete.
func (p *Protocol) Send(ctx context.Context, id ID, header, payload []byte) (*session.Op, error) {
	if len(header) > MaxHeader || len(payload) > p.config.PeerMaxPayload {
		return nil, p.tooLarge(header, len(payload))
	}
	if p.session.Eager(sdk.OpMessage, len(payload)) {
		return nil, p.session.Send(ctx, wire.Message, packArg(id, header), header, payload)
	}
	return p.transfers.Send(ctx, sdk.OpMessage, wire.MessageOffer, packArg(id, header), header, rendezvous.One(payload))
}

func (p *Protocol) tooLarge(header []byte, payload int) error {
	if len(header) > MaxHeader {
		return fault.NotSent(fault.TooLarge("a header", len(header), MaxHeader))
	}
	return fault.NotSent(fault.TooLarge("a payload", payload, p.config.PeerMaxPayload))
}

// Reply is Send that never waits: what cannot leave now is copied, within a budget.
func (p *Protocol) Reply(id ID, header, payload []byte) error {
	if len(header) > MaxHeader || len(payload) > p.config.PeerMaxPayload {
		return p.tooLarge(header, len(payload))
	}
	if p.session.Eager(sdk.OpMessage, len(payload)) {
		return p.session.Enqueue(wire.Message, packArg(id, header), header, payload)
	}
	return p.replyLarge(id, header, bufpool.Copy(payload))
}

func (p *Protocol) replyLarge(id ID, header []byte, payload *bufpool.Buffer) error {
	p.session.Lock()
	defer p.session.Unlock()
	if p.replyBytes >= p.config.ReplyBytes {
		payload.Free()
		return fault.NotSent(fmt.Errorf("%w: %d bytes of replies wait for the peer", fault.ErrBudget, p.replyBytes))
	}
	announced := false
	source, err := p.transfers.OfferLocked(sdk.OpMessage, rendezvous.One(payload.B), func(err error) {
		p.replyBytes -= len(payload.B)
		payload.Free()
		if err != nil && announced {
			p.failLocked(err)
		}
	})
	if err != nil {
		return err
	}
	p.replyBytes += len(payload.B)
	var head [rendezvous.DescriptorSize]byte
	if err := p.session.Enqueue(wire.MessageOffer, packArg(id, header), source.DescriptorLocked().Append(head[:0]), header); err != nil {
		source.WithdrawLocked(err)
		return err
	}
	announced = true
	return nil
}

func (p *Protocol) failLocked(err error) {
	if p.failure == nil {
		p.failure = err
	}
	p.config.Consumer.Report(err)
}

// TakeFailure returns, once, the first failure of a message whose send had already returned.
func (p *Protocol) TakeFailure() error {
	p.session.Lock()
	defer p.session.Unlock()
	err := p.failure
	p.failure = nil
	return err
}
