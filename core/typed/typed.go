// Package typed gives calls their Go types. Declare a Method once, and share it
// between the server and its clients.
package typed

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/wasmlane/wasmlane/core"
)

// A Codec turns values into bytes and back. It is safe for concurrent use.
type Codec interface {
	Marshal(value any) ([]byte, error)
	Unmarshal(data []byte, into any) error
}

// JSON is the default Codec.
type JSON struct{}

// Marshal is json.Marshal.
func (JSON) Marshal(value any) ([]byte, error) { return json.Marshal(value) }

// Unmarshal is json.Unmarshal.
func (JSON) Unmarshal(data []byte, into any) error { return json.Unmarshal(data, into) }

// A Caller is a *core.Endpoint or a *core.Client.
type Caller interface {
	Call(ctx context.Context, method string, request []byte, bulk ...core.Bulk) ([]byte, error)
}

// A Method takes a Request and returns a Reply. The Codec is given pointers to both.
type Method[Request, Reply any] struct {
	Name  string
	Codec Codec
	// Idempotent lets a core.Client repeat a call whose outcome is unknown.
	Idempotent bool
}

func (m Method[Request, Reply]) codec() Codec {
	if m.Codec == nil {
		return JSON{}
	}
	return m.Codec
}

// Handle sets the method's handler, as core.Node.HandleCall does.
func (m Method[Request, Reply]) Handle(node *core.Node, handler func(ctx context.Context, call core.Call, request Request) (Reply, error)) {
	codec := m.codec()
	node.HandleCall(m.Name, func(ctx context.Context, call core.Call) ([]byte, error) {
		var request Request
		if err := codec.Unmarshal(call.Request, &request); err != nil {
			return nil, fmt.Errorf("decode the request: %w", err)
		}
		reply, err := handler(ctx, call, request)
		if err != nil {
			return nil, err
		}
		return codec.Marshal(&reply)
	})
}

// Call runs the method at a peer.
func (m Method[Request, Reply]) Call(ctx context.Context, peer Caller, request Request, bulk ...core.Bulk) (reply Reply, err error) {
	data, err := m.codec().Marshal(&request)
	if err != nil {
		return reply, m.failed(core.ErrNotSent, "encode the request", err)
	}
	call := peer.Call
	if client, ok := peer.(*core.Client); ok && m.Idempotent {
		call = client.CallIdempotent
	}
	if data, err = call(ctx, m.Name, data, bulk...); err != nil {
		return reply, err
	}
	if err := m.codec().Unmarshal(data, &reply); err != nil {
		return reply, m.failed(nil, "decode the reply", err)
	}
	return reply, nil
}

func (m Method[Request, Reply]) failed(outcome error, step string, err error) error {
	return &core.Error{Op: fmt.Sprintf("call %q", m.Name), Outcome: outcome, Err: core.WithClass(core.Permanent, fmt.Errorf("%s: %w", step, err))}
}
