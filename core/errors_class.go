package core

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"

	"github.com/wasmlane/wasmlane/sdk"
)

// An ErrorClass says what a retry could achieve.
type ErrorClass = sdk.ErrorClass

// The error classes.
const (
	// Temporary failures may pass, and it is safe to try again.
	Temporary ErrorClass = sdk.Temporary
	// Refused means that the peer said "not now" and did nothing.
	Refused ErrorClass = sdk.Refused
	// Permanent failures would recur.
	Permanent ErrorClass = sdk.Permanent
	// OutcomeUnknown means that the peer may have acted.
	OutcomeUnknown ErrorClass = sdk.OutcomeUnknown
)

type classified struct {
	error
	class ErrorClass
}

func (c *classified) Unwrap() error { return c.error }

// WithClass gives err a class, which a call's handler can return to its caller.
// Temporary and Refused invite a Client to call again. It returns nil for nil.
func WithClass(class ErrorClass, err error) error {
	if err == nil {
		return nil
	}
	return &classified{err, class}
}

var permanentCauses = []error{
	ErrKeyMismatch, ErrVersion, ErrProtocol, ErrNoLane, ErrTooLarge, ErrUnknownHandler, ErrUnknownMethod, ErrNoListener,
	ErrHandlerPanic, ErrShortBuffer, ErrCancelledByPeer, ErrBadKey, ErrOutOfBounds, ErrNoRight, ErrMisaligned, ErrLoan,
}

// ClassOf returns the class of an error from this package.
func ClassOf(err error) ErrorClass {
	if errors.Is(err, ErrOutcomeUnknown) {
		return OutcomeUnknown
	}
	if marked, ok := errors.AsType[*classified](err); ok {
		return marked.class
	}
	if remote, ok := errors.AsType[*RemoteError](err); ok {
		return remote.Class
	}
	_, badAddress := errors.AsType[*net.AddrError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case badAddress || badCertificate || slices.ContainsFunc(permanentCauses, func(cause error) bool { return errors.Is(err, cause) }):
		return Permanent
	case errors.Is(err, ErrRefused):
		return Refused
	default:
		return Temporary
	}
}
