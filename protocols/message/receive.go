package message

import (
	"fmt"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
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
	case !p.knows(id):
		p.config.Consumer.Report(unknownHandler(id))
		p.session.ControlLocked(wire.MessageRejected, uint64(id), nil, nil)
		p.session.ReleaseLocked(kind, len(body))
		return nil
	case p.busy || !p.backlog.Empty() || !p.session.InLibraryLocked():
		p.postpone(kind, arg, body)
		return nil
	}
	p.busy = true
	if err := p.session.Lend(&p.run, kind, arg, int(headerLength)); err != nil {
		return err
	}
	var err error
	if kind == wire.Message && len(p.run.Frames) == 1 {
		p.config.Consumer.Handle(id, body[:headerLength:headerLength], body[headerLength:])
	} else {
		err = p.handle(kind, arg, p.run.Frames)
	}
	p.session.Reclaim(&p.run, kind)
	p.busy = false
	if !p.backlog.Empty() {
		p.schedule()
	}
	return err
}

func (p *Protocol) knows(id ID) bool { return int(id)+1 == p.lastKnown || p.lookUp(id) }

func (p *Protocol) lookUp(id ID) bool {
	known := p.config.Consumer.Form(id) != Unknown
	if known {
		p.lastKnown = int(id) + 1
	}
	return known
}

func unknownHandler(id ID) error { return fmt.Errorf("%w %d", fault.ErrUnknownHandler, id) }

// handle runs the handler for eager frames, with the session unlocked.
func (p *Protocol) handle(kind wire.Kind, arg uint64, frames []hostfabric.Arrival) error {
	id, headerLength := unpackArg(arg)
	b := &p.batch
	b.frames, b.packed, b.headerLength = frames, kind == wire.MessageBatch, int(headerLength)
	p.config.Consumer.HandleBatch(id, b)
	malformed := len(b.rest) > 0
	b.frames, b.rest, p.one[0].Data = nil, nil, nil // An idle endpoint must not pin their memory.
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

func (*drain) Brief() bool { return false }

func (d *drain) RunLocked() progress.Errand {
	p := (*Protocol)(d)
	for p.frontIsReady() {
		frame := p.backlog.Front()
		h, body := wire.ParseHeader(frame), frame[wire.HeaderSize:]
		if isOffer(h.Kind) {
			p.handleOffer(h.Arg, body)
		} else if !p.broken {
			p.session.Unlock()
			p.one[0].Data = frame
			if err := p.handle(h.Kind, h.Arg, p.one[:]); err != nil {
				p.session.End(err)
			}
			p.session.Resume()
		}
		p.session.ReleaseLocked(h.Kind, len(body))
		p.backlog.Pop()
	}
	p.busy = false
	return nil
}

// End implements session.Protocol. What has come whole and in order is still handled.
func (p *Protocol) End(error) { p.config.Buffers.Forget(p) }
