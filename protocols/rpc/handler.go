package rpc

import (
	"context"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

const (
	// A method runs inline after inlineAfter runs in a row that took less than
	// quickRun, which is about what it costs to wake a thread.
	quickRun    = 20 * time.Microsecond
	inlineAfter = 8
)

// An answer is a handler's result as a frame. The body of a large one is offered instead.
type answer struct {
	kind       wire.Kind
	large      bool
	head, body []byte
}

// startLocked has the handler run, now that the request is whole.
func (r *run) startLocked() {
	if s := r.server.session; r.Brief() || s.NextInLibraryLocked() {
		s.LaterLocked(r)
	} else {
		s.Task().Dispatch(r)
	}
}

// Brief implements session.Job. A handler with bulk handles needs somebody to poll for it.
func (r *run) Brief() bool { return r.keys == nil && r.method.quickRuns.Load() >= inlineAfter }

// RunLocked implements session.Job.
func (r *run) RunLocked() progress.Errand {
	s := r.server
	if s.inline || !r.Brief() {
		return r
	}
	s.inline = true
	s.session.Unlock()
	r.Run()
	r.sendAnswer()
	s.session.Resume()
	s.inline = false
	if r.concludeLocked(); r.sink == nil && !r.answer.large { // so that no transfer refers to it
		*r, s.spare = run{}, r
	}
	return nil
}

// Run runs the handler, unless the call is over already.
func (r *run) Run() {
	s, start := r.server, cpu.Now()
	if r.ctx.Err() != nil {
		return
	}
	reply, err := r.method.handler(r.ctx, s.config.Owner, r.request, r.keys)
	if cpu.Now()-start > quickRun {
		r.method.quickRuns.Store(0)
	} else if r.method.quickRuns.Load() < inlineAfter {
		r.method.quickRuns.Add(1)
	}
	if err != nil {
		head := wire.AppendWords(nil, uint64(s.config.Owner.Classify(err)), uint64(wire.VerdictOf(err)))
		r.answer = answer{kind: wire.ReplyError, head: head, body: []byte(fault.Printable(err.Error()))}
	} else {
		r.answer = answer{kind: wire.Reply, body: reply, large: !s.session.Eager(sdk.OpCall, len(reply))}
	}
}

// sendAnswer sends any but a large one. A failure needs no report: the caller
// has given up, or hears that the endpoint has ended.
func (r *run) sendAnswer() {
	if a := &r.answer; !a.large {
		_ = r.server.session.Send(r.ctx, a.kind, r.id, a.head, a.body)
	}
}

// Report implements progress.Errand.
func (r *run) Report() {
	s, a := r.server.session, &r.answer
	if a.large || r.ctx.Err() != nil || s.SendAtOnce(a.kind, r.id, a.head, a.body) {
		r.conclude()
	} else {
		s.Task().Dispatch((*heldUp)(r))
	}
}

// heldUp is a run as the errand of waiting for room for its answer.
type heldUp run

func (h *heldUp) Run()    { (*run)(h).sendAnswer() }
func (h *heldUp) Report() { (*run)(h).conclude() }

func (r *run) conclude() {
	s := r.server.session
	s.Served()
	s.Lock()
	defer s.Unlock()
	r.concludeLocked()
}

// concludeLocked ends the run, or offers its large reply and leaves that to end it. No goroutine waits meanwhile.
func (r *run) concludeLocked() {
	if !r.answer.large || r.ctx.Err() != nil {
		r.finishLocked()
		return
	}
	s := r.server
	var stop func() bool
	offer, err := s.transfers.OfferLocked(sdk.OpCall, rendezvous.One(r.answer.body), func(error) {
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
