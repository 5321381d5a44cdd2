package rpc

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/rma"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

type server struct {
	session   *session.Session
	transfers *rendezvous.Transfers
	config    Config
	running   map[uint64]*run
	finished  progress.Signal
	// inline says that a handler is running on a polling goroutine. If another
	// poller sees that, the handler was not quick after all.
	inline bool
	// spare is a cleared run, which saves the next call an allocation.
	spare *run
	// waiting holds the calls whose large requests have no buffer yet. reserved is the size of those that have.
	waiting  []*run
	reserved int
}

// A run is one call at its handler.
type run struct {
	server *server
	id     uint64
	method *method
	ctx    context.Context
	cancel context.CancelFunc
	// kind and bodyLength are what the call's credit was taken for, and reserved its share of Config.Buffers.
	kind                 wire.Kind
	bodyLength, reserved int

	request []byte
	keys    []rma.Key
	sink    *rendezvous.Sink
	answer  answer
}

// Receive implements session.Protocol.
func (s *server) Receive(kind wire.Kind, id uint64, body []byte) error {
	if r := s.running[id]; kind == wire.CallCancel {
		if r != nil {
			r.cancel()
		}
		return nil
	} else if r != nil {
		return fault.Violation("a call was made twice")
	}
	r := s.spare
	if s.spare = nil; r == nil {
		r = new(run)
	}
	r.server, r.id, r.kind, r.bodyLength = s, id, kind, len(body)
	fields := wire.Reader{Rest: body}
	var descriptor rendezvous.Descriptor
	var err error
	if kind == wire.CallOffer {
		descriptor, err = rendezvous.ReadDescriptor(&fields)
	}
	timeout, ok := r.parse(&fields)
	if err != nil || !ok {
		return fault.Violation("a malformed call")
	}
	if verdict := r.admit(descriptor.Size); verdict != wire.Accepted {
		s.session.ReleaseLocked(kind, len(body))
		if kind == wire.CallOffer {
			return s.transfers.RefuseLocked(descriptor, verdict)
		}
		s.session.ControlLocked(wire.ReplyError, id, wire.AppendWords(nil, notRun, uint64(verdict)), nil)
		return nil
	}
	if timeout > 0 {
		r.ctx, r.cancel = context.WithTimeout(context.Background(), timeout)
	} else {
		r.ctx, r.cancel = context.WithCancel(context.Background())
	}
	s.running[id] = r
	if kind == wire.CallOffer {
		return r.pullLocked(descriptor)
	}
	r.request = bytes.Clone(fields.Rest)
	r.startLocked()
	return nil
}

func (r *run) parse(fields *wire.Reader) (timeout time.Duration, ok bool) {
	timeout = time.Duration(fields.Word())
	lengths := fields.Word()
	if lengths>>16 > MaxKeys {
		return 0, false
	}
	for range lengths >> 16 {
		var key rma.Key
		if key.UnmarshalBinary(fields.Bytes(rma.KeySize)) != nil {
			return 0, false
		}
		r.keys = append(r.keys, key)
	}
	r.method = r.server.config.Methods.find(fields.Bytes(lengths & 0xffff))
	return timeout, !fields.Short
}

// admit checks a call whose large request, if any, has size bytes.
func (r *run) admit(size int) wire.Verdict {
	config := &r.server.config
	switch {
	case r.method == nil:
		return wire.UnknownMethod
	case size > config.MaxPayload:
		return wire.TooLarge
	}
	return wire.Accepted
}

func (r *run) pullLocked(descriptor rendezvous.Descriptor) error {
	r.sink = new(rendezvous.Sink)
	if err := r.server.transfers.ExpectLocked(r.sink, descriptor, r); err != nil {
		r.finishLocked()
		return err
	}
	r.server.waiting = append(r.server.waiting, r)
	r.server.pullWaitingLocked()
	return nil
}

// pullWaitingLocked finds buffers for large requests. One peer gets no more than the largest of them would need.
func (s *server) pullWaitingLocked() {
	for len(s.waiting) > 0 {
		r := s.waiting[0]
		if s.reserved+r.sink.Size > s.config.MaxPayload || !s.config.Buffers.Take(r.sink.Size, s) {
			return
		}
		s.waiting = slices.Delete(s.waiting, 0, 1)
		r.reserved, s.reserved = r.sink.Size, s.reserved+r.sink.Size
		r.request = make([]byte, r.sink.Size)
		r.sink.PullLocked(rendezvous.One(r.request))
	}
}

// BudgetFreed implements budget.Waiter.
func (s *server) BudgetFreed() { s.session.Soon(s.pullWaitingLocked) }

// TransferredLocked implements rendezvous.Receiver.
func (r *run) TransferredLocked(err error) {
	if err != nil {
		r.finishLocked()
		return
	}
	r.startLocked()
}

func (r *run) finishLocked() {
	s := r.server
	r.cancel()
	delete(s.running, r.id)
	if r.sink != nil {
		s.waiting = slices.DeleteFunc(s.waiting, func(other *run) bool { return other == r })
		s.reserved -= r.reserved
		s.config.Buffers.Give(r.reserved)
		if s.session.Err() == nil {
			s.pullWaitingLocked()
		}
	}
	s.session.ReleaseLocked(r.kind, r.bodyLength)
	s.finished.Fire()
}

// End implements session.Protocol.
func (s *server) End(error) {
	s.config.Buffers.Forget(s)
	for _, r := range s.running {
		r.cancel()
	}
}

// Drain waits until the calls that are running now have been answered.
func (p *Protocol) Drain(ctx context.Context) error {
	s := &p.server
	return session.Drain(ctx, s.session, "the handlers of calls", &s.finished, s.running, nil)
}
