package core

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/tag"
)

// A Request is an operation in flight. Its buffers are free once Wait or Cancel
// has returned, or Done has reported true.
type Request struct {
	endpoint *Endpoint // nil for a receive from any peer
	name     string
	awaited  session.Awaited

	mu     sync.Mutex
	op     *session.Op // nil once concluded
	status Status
	err    error
}

func newRequest(e *Endpoint, name string, op *session.Op, err error) *Request {
	if op == nil {
		return &Request{err: e.failed(name, err)}
	}
	return &Request{endpoint: e, name: name, awaited: op.Awaited, op: op}
}

// conclude takes the result out of a complete operation, and recycles it.
func conclude(e *Endpoint, name string, op *session.Op) (Status, error) {
	status, err := statusOf(tag.MatchOf(op)), op.Err
	op.Owner.Recycle()
	return status, cmp.Or(status.Endpoint, e).failed(name, err)
}

// Done reports whether the operation has ended.
func (r *Request) Done() bool { return r.awaited.Ready() }

// Wait returns the operation's result, any number of times. If ctx ends first,
// it cancels the operation. The status is that of a receive.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	var cause error
	if !r.Done() {
		cause = r.awaited.Await(ctx)
	}
	return r.end(cause)
}

// Cancel ends the operation now, unless it has ended. Wait tells which it was.
func (r *Request) Cancel() { _, _ = r.end(context.Canceled) }

func (r *Request) end(cause error) (Status, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.op != nil {
		if cause != nil {
			r.op.Owner.Cancel(cause)
		}
		r.status, r.err = conclude(r.endpoint, r.name, r.op)
		r.op = nil
	}
	return r.status, r.err
}

// WaitAll waits for every request, as Wait does, and joins their errors. It skips nil ones.
func WaitAll(ctx context.Context, requests ...*Request) error {
	var failures []error
	for _, r := range requests {
		if r == nil {
			continue
		}
		if _, err := r.Wait(ctx); err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

var errNoRequests = errors.New("there is no request to wait for")

// WaitAny returns the index of a request that has ended; its Wait then gives the
// result at once. It skips nil requests. If ctx ends first, it cancels nothing.
func WaitAny(ctx context.Context, requests ...*Request) (int, error) {
	var first *Request
	tickets := make([]progress.Ticket, 0, 32)
	for {
		for i, r := range requests {
			if r == nil {
				continue
			}
			if r.Done() {
				return i, nil
			}
			first, tickets = cmp.Or(first, r), append(tickets, r.awaited.Ticket)
		}
		if first == nil {
			return -1, &Error{Op: "wait", Err: errNoRequests}
		}
		if err := first.awaited.AwaitAny(ctx, tickets); err != nil {
			return -1, &Error{Op: "wait", Err: err}
		}
	}
}

// finish ends a blocking call whose start returned op and err.
func (e *Endpoint) finish(ctx context.Context, name string, op *session.Op, err error) error {
	if op == nil && err == nil {
		return nil
	}
	if op != nil {
		err = op.Finish(ctx)
	}
	return e.failed(name, err)
}
