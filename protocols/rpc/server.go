package rpc

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/rma"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

const (
	// A method runs inline after inlineAfter runs in a row that took less than
	// quickRun, which is about what it costs to wake a thread.
	quickRun    = 20 * time.Microsecond
	inlineAfter = 8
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

	reply []byte
	err   error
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
	r := &run{server: s, id: id, kind: kind, bodyLength: len(body)}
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

// startLocked has the handler run, now that the request is whole.
func (r *run) startLocked() {
	if s := r.server.session; r.quick() || s.InLibraryLocked() {
		s.LaterLocked(r)
	} else {
		s.Task().Dispatch(r)
	}
}

// quick reports whether the handler is likely to return soon, with no poller's help.
func (r *run) quick() bool { return r.keys == nil && r.method.quickRuns.Load() >= inlineAfter }

// RunLocked implements session.Job.
func (r *run) RunLocked() progress.Errand {
	s := r.server
	if s.inline || !r.quick() {
		return r
	}
	s.inline = true
	s.session.Unlock()
	r.Run()
	large := r.answer()
	s.session.Resume()
	s.inline = false
	r.concludeLocked(large)
	return nil
}

// Run runs the handler, unless the call is over already.
func (r *run) Run() {
	s, start := r.server, cpu.Now()
	if r.err = r.ctx.Err(); r.err != nil {
		return
	}
	r.reply, r.err = r.method.handler(r.ctx, s.config.Owner, r.request, r.keys)
	if cpu.Now()-start > quickRun {
		r.method.quickRuns.Store(0)
	} else if r.method.quickRuns.Load() < inlineAfter {
		r.method.quickRuns.Add(1)
	}
}

// Report implements progress.Errand.
func (r *run) Report() {
	s := r.server.session
	large := r.answer()
	s.Served()
	s.Lock()
	defer s.Unlock()
	r.concludeLocked(large)
}

// answer sends the handler's result, unless that is large. A failure to send
// needs no report: the caller has given up, or hears that the endpoint has ended.
func (r *run) answer() (large bool) {
	s, reply, err := r.server, r.reply, r.err
	switch {
	case err != nil:
		head := wire.AppendWords(nil, uint64(s.config.Owner.Classify(err)), uint64(wire.VerdictOf(err)))
		_ = s.session.Send(r.ctx, wire.ReplyError, r.id, head, []byte(fault.Printable(err.Error())))
	case s.session.Eager(sdk.OpCall, len(reply)):
		_ = s.session.Send(r.ctx, wire.Reply, r.id, nil, reply)
	default:
		return r.ctx.Err() == nil
	}
	return false
}

// concludeLocked ends the run, or offers its large reply and leaves that to end it. No goroutine waits meanwhile.
func (r *run) concludeLocked(large bool) {
	if !large {
		r.finishLocked()
		return
	}
	s := r.server
	var stop func() bool
	offer, err := s.transfers.OfferLocked(sdk.OpCall, rendezvous.One(r.reply), func(error) {
		stop()
		r.finishLocked()
	})
	if err != nil {
		r.finishLocked()
		return
	}
	stop = context.AfterFunc(r.ctx, func() {
		s.session.Lock()
		defer s.session.Unlock()
		s.transfers.AbortLocked(offer.ID, r.ctx.Err())
	})
	s.session.ControlLocked(wire.ReplyOffer, r.id, offer.Append(nil), nil)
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
