package wire

import (
	"context"
	"errors"
	"io/fs"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// A Verdict is a receiver's answer to an operation. The values are part of the wire format.
type Verdict uint64

// The verdicts. All but the first two are failures.
const (
	Accepted Verdict = iota
	// InPlace accepts a loan without pulling it.
	InPlace
	// Failed is any failure that has no verdict of its own.
	Failed
	Declined
	UnknownHandler
	UnknownMethod
	NoListener
	TooLarge
	OverBudget
	ShortBuffer
	BadKey
	OutOfBounds
	NoRight
	Misaligned
	Panicked
	DeadlineExceeded
	Cancelled
	NotExist
	Exist
	Permission
)

var causes = [...]error{
	Declined:         fault.ErrCancelledByPeer,
	UnknownHandler:   fault.ErrUnknownHandler,
	UnknownMethod:    fault.ErrUnknownMethod,
	NoListener:       fault.ErrNoListener,
	TooLarge:         fault.ErrTooLarge,
	OverBudget:       fault.ErrBudget,
	ShortBuffer:      fault.ErrShortBuffer,
	BadKey:           fault.ErrBadKey,
	OutOfBounds:      fault.ErrOutOfBounds,
	NoRight:          fault.ErrNoRight,
	Misaligned:       fault.ErrMisaligned,
	Panicked:         fault.ErrHandlerPanic,
	DeadlineExceeded: context.DeadlineExceeded,
	Cancelled:        context.Canceled,
	NotExist:         fs.ErrNotExist,
	Exist:            fs.ErrExist,
	Permission:       fs.ErrPermission,
}

// VerdictOf returns the verdict that carries err's cause to a peer.
func VerdictOf(err error) Verdict {
	if err == nil {
		return Accepted
	}
	for verdict, cause := range causes {
		if cause != nil && errors.Is(err, cause) {
			return Verdict(verdict)
		}
	}
	return Failed
}

// Cause returns the error that the verdict stands for, or nil if there is none.
func (v Verdict) Cause() error {
	if v < Verdict(len(causes)) {
		return causes[v]
	}
	return nil
}

// ErrInPlace is how a transfer ends with InPlace.
var ErrInPlace = errors.New("the payload is read in place")

var errUnexplained = errors.New("no reason given")

// Err returns the error that the operation ends with, which is nil if it was accepted.
func (v Verdict) Err() error {
	switch cause := v.Cause(); {
	case v == Accepted:
		return nil
	case v == InPlace:
		return ErrInPlace
	case cause == nil:
		return fault.Refused(errUnexplained)
	default:
		return fault.Refused(cause)
	}
}
