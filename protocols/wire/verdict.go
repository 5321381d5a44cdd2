package wire

import (
	"errors"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// A Verdict is a receiver's answer to an operation. The values are part of the wire format.
type Verdict uint64

// The verdicts.
const (
	Accepted Verdict = iota
	Declined
	UnknownHandler
	TooLarge
)

var errDeclined = errors.New("the receiver gave up")

var verdictCauses = map[Verdict]error{
	UnknownHandler: fault.ErrUnknownHandler,
	TooLarge:       fault.ErrTooLarge,
}

// Err returns the error that the operation ends with, which is nil if it was accepted.
func (v Verdict) Err() error {
	if v == Accepted {
		return nil
	}
	if cause, ok := verdictCauses[v]; ok {
		return fault.Refused(cause)
	}
	return fault.Refused(errDeclined)
}
