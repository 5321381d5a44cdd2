package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/internal/fault"
)

// Error is a failed operation, as a pointer. errors.Is matches both its outcome and its cause.
// The cause is net.ErrClosed after Close, and the context's error after cancellation. Its fields are:
//
//	Op         string // the call that failed, such as "send"
//	Peer, Lane string // the other side and the lane in use, where there is one
//	Outcome    error  // ErrNotSent, ErrRefused, ErrOutcomeUnknown, or nil if the call sends nothing
//	Err        error  // the cause
type Error = fault.Error

// The outcomes of a failed operation.
var (
	// ErrNotSent means that the peer never heard of the operation.
	ErrNotSent = fault.ErrNotSent
	// ErrRefused means that the peer heard of it and did not act.
	ErrRefused = fault.ErrRefused
	// ErrOutcomeUnknown means that the peer may have acted.
	ErrOutcomeUnknown = fault.ErrOutcomeUnknown
)

// The causes.
var (
	// ErrPeerLost means that the peer died, restarted or stayed out of reach for Config.SessionTimeout.
	ErrPeerLost = fault.ErrPeerLost
	// ErrPeerClosed means that the peer closed the endpoint.
	ErrPeerClosed = fault.ErrPeerClosed
	// ErrProtocol means that the peer sent bytes that no correct node sends.
	ErrProtocol = fault.ErrProtocol
	// ErrKeyMismatch means that the two nodes hold different cluster keys.
	ErrKeyMismatch = fault.ErrKeyMismatch
	// ErrVersion means that the two nodes speak different wire versions.
	ErrVersion = fault.ErrVersion
	// ErrNoLane means that no lane that works is allowed by both nodes' Config.Lanes.
	ErrNoLane = fault.ErrNoLane
	// ErrBudget means that one of the Limits is used up for now.
	ErrBudget = fault.ErrBudget
	// ErrTooLarge means that a header or payload is past its limit.
	ErrTooLarge = fault.ErrTooLarge
	// ErrUnknownHandler means that the peer has no handler with that id.
	ErrUnknownHandler = fault.ErrUnknownHandler
	// ErrUnknownMethod means that the peer has no handler for that method.
	ErrUnknownMethod = fault.ErrUnknownMethod
	// ErrNoListener means that the peer has no stream listener with that name.
	ErrNoListener = fault.ErrNoListener
	// ErrHandlerPanic means that a handler panicked. Its own node logs where.
	ErrHandlerPanic = fault.ErrHandlerPanic
	// ErrShortBuffer means that a payload does not fit the receiver's buffer.
	ErrShortBuffer = fault.ErrShortBuffer
	// ErrCancelledByPeer means that the other side of a large transfer gave it up.
	ErrCancelledByPeer = fault.ErrCancelledByPeer
	// ErrBadKey means that a Key is malformed, is another node's, or has outlived its region.
	ErrBadKey = fault.ErrBadKey
	// ErrOutOfBounds means that an access reaches outside its region or loan.
	ErrOutOfBounds = fault.ErrOutOfBounds
	// ErrNoRight means that a Key lacks the right for an access.
	ErrNoRight = fault.ErrNoRight
	// ErrMisaligned means that an atomic's address is not a multiple of its width.
	ErrMisaligned = fault.ErrMisaligned
	// ErrLoan means that a Loan was released before, is still lent out, or is another endpoint's.
	ErrLoan = fault.ErrLoan
)

// describe completes an error from the layers below with where it happened.
func describe(subject errlog.Subject, err error) *Error {
	described := &Error{Op: subject.Op, Peer: subject.Peer, Lane: subject.Lane, Err: err}
	if marked, ok := fault.Mark(err); ok {
		described.Outcome, described.Err = marked.Outcome, marked.Err
	}
	return described
}

// failed names the operation, peer and lane in err, which may be nil. So may e.
func (e *Endpoint) failed(op string, err error) error {
	if err == nil {
		return nil
	}
	return e.describe(op, err)
}

func (e *Endpoint) describe(op string, err error) *Error {
	if e == nil {
		return describe(errlog.Subject{Op: op}, err)
	}
	if e.session.Err() == nil { // Its end is counted once, when it is reported.
		e.countError(op, err)
	}
	described := describe(errlog.Subject{Op: op, Peer: e.label, Lane: e.session.OrderedName()}, err)
	// The context of a call's handler ends with its endpoint, whose end says more.
	if ended := e.session.Err(); ended != nil && errors.Is(described.Err, context.Canceled) {
		described.Err = fmt.Errorf("%w: %w", described.Err, ended)
	}
	return described
}

// report logs and publishes a failure that no caller may be waiting for. Any lock may be held.
func (n *Node) report(e *Endpoint, subject errlog.Subject, err error) {
	if e != nil {
		e.countError(subject.Op, err)
	}
	described := describe(subject, err)
	n.errors.Fail(subject, ClassOf(err).String(), recordText(err))
	n.events.publish(Event{Kind: EventError, Endpoint: e, Lane: subject.Lane, Err: described})
}

func recordText(err error) string { return fault.Printable(fault.Cause(err).Error()) }
