package message

import (
	"fmt"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// Receive implements session.Protocol.
func (p *Protocol) Receive(kind wire.Kind, arg uint64, body []byte) error {
	id, headerLength := unpackArg(arg)
	switch {
	case kind == wire.MessageRejected:
		p.failLocked(fault.Refused(unknownHandler(id)))
		return nil
	case headerLength > min(MaxHeader, uint64(len(body))):
		return fault.Violation("a message is shorter than its header")
	case isOffer(kind):
		return p.onOffer(kind, arg, body)
	case p.config.Consumer.Form(id) == Unknown:
		p.config.Consumer.Report(unknownHandler(id))
		p.session.ControlLocked(wire.MessageRejected, uint64(id), nil, nil)
		p.session.ReleaseLocked(kind, len(body))
		return nil
	case p.busy || !p.backlog.Empty() || !p.session.InLibraryLocked():
		p.postpone(kind, arg, body)
		return nil
	}
	p.busy = true
	lane := p.session.Lend()
	err := p.handle(kind, arg, body)
	p.session.Reclaim(lane)
	p.busy = false
	p.session.ReleaseLocked(kind, len(body))
	if !p.backlog.Empty() {
		p.schedule()
	}
	return err
}

func unknownHandler(id ID) error { return fmt.Errorf("%w %d", fault.ErrUnknownHandler, id) }

// handle runs the handler for an eager frame, with the session unlocked.
func (p *Protocol) handle(kind wire.Kind, arg uint64, body []byte) error {
	id, headerLength := unpackArg(arg)
	if kind == wire.Message {
		p.config.Consumer.Handle(id, body[:headerLength:headerLength], body[headerLength:])
		return nil
	}
	p.batch.rest = body
	p.config.Consumer.HandleBatch(id, &p.batch)
	malformed := len(p.batch.rest) > 0
	p.batch.rest = nil
	if malformed {
		return fault.Violation("a batch ends inside a message")
	}
	return nil
}

// postpone copies a frame to the backlog.
func (p *Protocol) postpone(kind wire.Kind, arg uint64, body []byte) {
	wire.Header{Kind: kind, Arg: arg}.Put(p.scratch[:])
	p.backlog.Push(p.scratch[:], body)
	p.schedule()
}

func (p *Protocol) schedule() {
	if !p.busy && p.frontIsReady() {
		p.busy = true
		p.session.LaterLocked((*drain)(p))
	}
}

func (p *Protocol) frontIsReady() bool {
	return !p.backlog.Empty() && (!isOffer(wire.ParseHeader(p.backlog.Front()).Kind) || p.offers.At(0).ready())
}

// drain is the Protocol as the job that works off its backlog.
type drain Protocol

func (d *drain) RunLocked() {
	p := (*Protocol)(d)
	for p.frontIsReady() {
		frame := p.backlog.Front()
		h, body := wire.ParseHeader(frame), frame[wire.HeaderSize:]
		if isOffer(h.Kind) {
			p.handleOffer(h.Arg, body)
		} else {
			p.session.Unlock()
			if err := p.handle(h.Kind, h.Arg, body); err != nil {
				p.session.End(err)
			}
			p.session.Resume()
		}
		p.session.ReleaseLocked(h.Kind, len(body))
		p.backlog.Pop()
	}
	p.busy = false
}

// End implements session.Protocol. What has been accepted whole is still handled.
func (p *Protocol) End(error) { p.config.Buffers.Forget(p) }
