package tag

import (
	"sync"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// An offer is an announced payload. It is guarded by its session's lock.
type offer struct {
	peer *Peer
	sink rendezvous.Sink
	// An offer is first a queued message, perhaps, and then a receive's.
	message *message
	receive *receive
	// err is set if it ends between the two.
	err error
}

var offers = sync.Pool{New: func() any { return new(offer) }}

func (p *Peer) onOffer(tag uint64, body []byte) error {
	fields := wire.Reader{Rest: body}
	descriptor, err := rendezvous.ReadDescriptor(&fields)
	if err != nil || len(fields.Rest) > 0 {
		return fault.Violation("a malformed tag offer")
	}
	o := offers.Get().(*offer)
	o.peer = p
	if err := p.transfers.ExpectLocked(&o.sink, descriptor, o); err != nil {
		return err
	}
	m, from := p.matcher, pattern{p, tag, exact}
	m.mu.Lock()
	r, _ := m.claimReceiveLocked(from)
	if r == nil {
		o.message = m.queueLocked(from, descriptor.Size)
		o.message.offer = o
	}
	m.mu.Unlock()
	if r != nil {
		o.pullLocked(r)
	}
	return nil
}

func (o *offer) pullLocked(r *receive) {
	o.message, o.receive, r.offer, r.Size = nil, r, o, o.sink.Size
	switch {
	case o.err != nil:
		o.finishLocked(o.err)
	case r.Size > r.dst.Len():
		o.declineLocked(wire.ShortBuffer, fault.ShortBuffer(r.Size, r.dst.Len()))
	default:
		o.sink.PullLocked(r.dst)
	}
}

func (o *offer) declineLocked(verdict wire.Verdict, cause error) {
	o.sink.DeclineLocked(verdict)
	o.finishLocked(cause)
}

// TransferredLocked implements rendezvous.Receiver.
func (o *offer) TransferredLocked(err error) {
	if o.receive == nil {
		m := o.peer.matcher
		m.mu.Lock()
		queued := o.message.order != 0
		if queued {
			m.dequeueLocked(o.message)
		}
		m.mu.Unlock()
		if !queued {
			o.err = err // A receive has claimed it, and waits for the session's lock.
			return
		}
		o.message.recycle()
	}
	o.finishLocked(err)
}

func (o *offer) finishLocked(err error) {
	o.peer.session.ReleaseLocked(wire.TagOffer, rendezvous.DescriptorSize)
	if r := o.receive; r != nil {
		r.offer = nil
		r.Complete(err)
	}
	o.peer, o.message, o.receive, o.err = nil, nil, nil, nil
	offers.Put(o)
}
