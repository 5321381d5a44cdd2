package core

import (
	"crypto/tls"
	"errors"
	"net"

	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/sdk"
)

// Error is a failed operation. errors.Is matches both its outcome and its cause.
// The cause is net.ErrClosed after Close, and the context's error after cancellation.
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
)

// describe completes an error from the layers below with where it happened.
func describe(subject errlog.Subject, err error) *Error {
	described := &Error{Op: subject.Op, Peer: subject.Peer, Lane: subject.Lane, Err: err}
	if marked, ok := errors.AsType[*Error](err); ok && marked.Op == "" {
		described.Outcome, described.Err = marked.Outcome, marked.Err
	}
	return described
}

// failed names the operation, peer and lane in err, which may be nil.
func (e *Endpoint) failed(op string, err error) error {
	if err == nil {
		return nil
	}
	return describe(errlog.Subject{Op: op, Peer: e.label, Lane: e.session.OrderedName()}, err)
}

var errCredentials = errors.New("the peer rejected this node's certificate")

// classify says what a retry could achieve.
func classify(err error) sdk.ErrorClass {
	for _, permanent := range []error{
		ErrKeyMismatch, ErrVersion, ErrProtocol, ErrNoLane, ErrTooLarge, ErrUnknownHandler, errCredentials,
	} {
		if errors.Is(err, permanent) {
			return sdk.Permanent
		}
	}
	_, badAddress := errors.AsType[*net.AddrError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case badAddress || badCertificate:
		return sdk.Permanent
	case errors.Is(err, ErrOutcomeUnknown):
		return sdk.OutcomeUnknown
	case errors.Is(err, ErrRefused):
		return sdk.Refused
	default:
		return sdk.Temporary
	}
}

// report logs and publishes a failure that no caller may be waiting for. Any lock may be held.
func (n *Node) report(e *Endpoint, subject errlog.Subject, err error) {
	described := describe(subject, err)
	n.errors.Fail(subject, classify(err).String(), fault.Printable(described.Err.Error()))
	n.events.publish(Event{Kind: EventError, Endpoint: e, Lane: subject.Lane, Err: described})
}
