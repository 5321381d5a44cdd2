// Package fault holds the errors that every layer shares. Package core exports
// and documents the public ones.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// The outcomes of an operation that failed.
var (
	ErrNotSent        = errors.New("not sent")
	ErrRefused        = errors.New("refused by the peer")
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// The causes.
var (
	ErrPeerLost        = errors.New("peer lost")
	ErrPeerClosed      = errors.New("peer closed the endpoint")
	ErrProtocol        = errors.New("protocol violation")
	ErrKeyMismatch     = errors.New("the cluster keys differ")
	ErrVersion         = errors.New("no common wire version")
	ErrNoLane          = errors.New("no lane is allowed")
	ErrBudget          = errors.New("budget exhausted")
	ErrTooLarge        = errors.New("too large")
	ErrUnknownHandler  = errors.New("unknown handler")
	ErrUnknownMethod   = errors.New("unknown method")
	ErrNoListener      = errors.New("no such stream listener")
	ErrHandlerPanic    = errors.New("the handler panicked")
	ErrShortBuffer     = errors.New("the buffer is too small")
	ErrCancelledByPeer = errors.New("the peer gave up the operation")
	ErrBadKey          = errors.New("the key is wrong, or its region is closed")
	ErrOutOfBounds     = errors.New("out of bounds")
	ErrNoRight         = errors.New("the key lacks the right")
	ErrMisaligned      = errors.New("the atomic's address is misaligned")
	ErrLoan            = errors.New("the loan is not the caller's to use")
)

// Error is a failed operation.
type Error struct {
	// Op is the call that failed, such as "send".
	Op string
	// Peer names the other side, and Lane the path in use, where there is one.
	Peer, Lane string
	// Outcome is ErrNotSent, ErrRefused or ErrOutcomeUnknown, or nil for an
	// operation that sends nothing.
	Outcome error
	// Err is the cause.
	Err error
}

func (e *Error) Error() string {
	if e.Op == "" && e.Outcome != nil {
		return e.Outcome.Error() + ": " + e.Err.Error()
	}
	var text strings.Builder
	text.WriteString("wasmlane: " + e.Op)
	if e.Peer != "" {
		text.WriteString(", peer " + e.Peer)
	}
	if e.Lane != "" {
		text.WriteString(", lane " + e.Lane)
	}
	if e.Outcome != nil {
		text.WriteString(": " + e.Outcome.Error())
	}
	return text.String() + ": " + e.Err.Error()
}

// Unwrap lets errors.Is match both the cause and the outcome.
func (e *Error) Unwrap() []error {
	if e.Outcome == nil {
		return []error{e.Err}
	}
	return []error{e.Err, e.Outcome}
}

// NotSent marks a cause that struck before the operation was committed.
// Package core fills in the rest of the Error, here and below.
func NotSent(cause error) error { return &Error{Outcome: ErrNotSent, Err: cause} }

// Refused marks a cause for which the peer declined to act.
func Refused(cause error) error { return &Error{Outcome: ErrRefused, Err: cause} }

// Unknown marks a cause that struck after the operation was committed.
func Unknown(cause error) error { return &Error{Outcome: ErrOutcomeUnknown, Err: cause} }

// Violation describes bytes that no correct peer sends.
func Violation(what string) error { return fmt.Errorf("%w: %s", ErrProtocol, what) }

// TooLarge describes input past a limit.
func TooLarge(what string, size, limit int) error {
	return fmt.Errorf("%w: %s of %d bytes exceeds the limit of %d", ErrTooLarge, what, size, limit)
}

// ShortBuffer describes a payload that does not fit.
func ShortBuffer(size, room int) error {
	return fmt.Errorf("%w: the payload has %d bytes and the buffer %d", ErrShortBuffer, size, room)
}

// Mark returns err as the result of NotSent, Refused or Unknown, if that is what it is.
func Mark(err error) (*Error, bool) {
	marked, ok := err.(*Error) //nolint:errorlint // Only the outermost mark is the operation's own.
	return marked, ok && marked.Op == ""
}

// Cause returns err without its Mark.
func Cause(err error) error {
	if marked, ok := Mark(err); ok {
		return marked.Err
	}
	return err
}
