package message

import (
	"context"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/loan"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// Small reports whether a message may go by SendAtOnce. The two are inlined, and
// spare the usual message the layers of Send or Reply.
func (p *Protocol) Small(header, payload []byte) bool {
	return len(header) <= MaxHeader && len(payload) < p.session.EagerBelow(sdk.OpMessage)
}

// SendAtOnce sends a Small message, if nothing stands in its way.
func (p *Protocol) SendAtOnce(id ID, header, payload []byte) bool {
	return p.session.SendAtOnce(wire.Message, uint64(id)|uint64(len(header))<<16, header, payload)
}

// Send commits one message. If it returns an Op, payload is in use until that is complete.
func (p *Protocol) Send(ctx context.Context, id ID, header []byte, payload [][]byte) (*session.Op, error) {
	if len(header) > MaxHeader {
		return nil, headerTooLarge(header)
	}
	if !p.session.Eager(sdk.OpMessage, rendezvous.Size(payload)) {
		return p.transfers.Send(ctx, sdk.OpMessage, wire.MessageOffer, packArg(id, header), nil, header, rendezvous.Many(payload))
	}
	flat, buffer := rendezvous.Flatten(payload)
	err := p.session.Send(ctx, wire.Message, packArg(id, header), header, flat)
	buffer.Free()
	return nil, err
}

func headerTooLarge(header []byte) error {
	return fault.NotSent(fault.TooLarge("a header", len(header), MaxHeader))
}

// Lend commits a message whose payload is the first length bytes of a loan.
func (p *Protocol) Lend(ctx context.Context, id ID, header []byte, payload *loan.Loan, length int) (*session.Op, error) {
	if len(header) > MaxHeader {
		return nil, headerTooLarge(header)
	}
	return p.loans.Lend(ctx, packArg(id, header), header, payload, length)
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
