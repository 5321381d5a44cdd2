package errlog

import (
	"context"
	"errors"
)

type expectedKey struct{}

// Expecting returns a context under which failures that match cause are no news,
// such as the refusals of a server that is known to be starting.
func Expecting(ctx context.Context, cause error) context.Context {
	return context.WithValue(ctx, expectedKey{}, cause)
}

// Expected reports whether err is a failure that ctx was made to expect.
func Expected(ctx context.Context, err error) bool {
	cause, ok := ctx.Value(expectedKey{}).(error)
	return ok && errors.Is(err, cause)
}
