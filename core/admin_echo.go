package core

import (
	"bytes"
	"context"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// MaxEcho is the largest payload of Admin.Echo.
const MaxEcho = 1 << 20

// Echo sends payload to the peer and back, as a call, and checks every byte. It
// tries the endpoint's plan with data, and needs no handler of the peer's program.
func (a Admin) Echo(ctx context.Context, payload []byte) error {
	reply, err := a.endpoint.Call(ctx, echoMethod, payload)
	if err == nil && !bytes.Equal(reply, payload) {
		err = a.endpoint.failed("echo", fault.Violation("the payload came back changed"))
	}
	return err
}

// serveEcho holds nothing but the request, which has its budget.
func serveEcho(_ context.Context, call Call) ([]byte, error) {
	if len(call.Request) > MaxEcho {
		return nil, fault.TooLarge("an echo", len(call.Request), MaxEcho)
	}
	return call.Request, nil
}
