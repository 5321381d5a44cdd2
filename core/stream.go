package core

import (
	"context"
	"net"

	"github.com/wasmlane/wasmlane/protocols/stream"
)

// A Stream is a net.Conn on an endpoint, with deadlines and CloseWrite. Each has
// its own flow control, and none notices a change of lane.
type Stream struct {
	*streamConn
}

type streamConn = stream.Stream

// Endpoint returns the endpoint that carries the stream.
func (s Stream) Endpoint() *Endpoint { return (*Endpoint)(s.Owner().(*consumer)) }

// OpenStream opens a stream to the peer's listener with the given name. Either side of an endpoint may.
func (e *Endpoint) OpenStream(ctx context.Context, name string) (net.Conn, error) {
	s, err := e.streams.Open(ctx, name)
	if err != nil {
		return nil, e.failed("open stream "+quoted(name), err)
	}
	return Stream{s}, nil
}

// ListenStream accepts the streams that any peer opens to name. Its connections are of type Stream.
func (n *Node) ListenStream(name string) (net.Listener, error) {
	l, err := n.streamListeners.Listen(stream.Addr{Node: n.terms.Name, Name: name})
	if err != nil {
		return nil, &Error{Op: "listen for streams", Err: err}
	}
	return streamListener{l}, nil
}

type streamListener struct{ *stream.Listener }

func (l streamListener) Accept() (net.Conn, error) {
	s, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return Stream{s}, nil
}

func (c *consumer) Addresses() (local, remote string) { return c.node.terms.Name, c.label }
