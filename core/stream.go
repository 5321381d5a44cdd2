package core

import (
	"context"
	"net"
	"time"

	"github.com/wasmlane/wasmlane/protocols/stream"
)

// A Stream is a net.Conn on an endpoint, with deadlines and CloseWrite. Each has
// its own flow control, and none notices a change of lane.
type Stream struct{ conn *stream.Stream }

// Endpoint returns the endpoint that carries the stream.
func (s Stream) Endpoint() *Endpoint { return (*Endpoint)(s.conn.Owner().(*consumer)) }

// Read implements net.Conn.
func (s Stream) Read(p []byte) (int, error) { return s.conn.Read(p) }

// Write implements net.Conn. p is free when it returns.
func (s Stream) Write(p []byte) (int, error) { return s.conn.Write(p) }

// CloseWrite lets the peer read to the end and then get io.EOF. This side can still read.
func (s Stream) CloseWrite() error { return s.conn.CloseWrite() }

// Close ends both directions. What has been written still arrives.
func (s Stream) Close() error { return s.conn.Close() }

// LocalAddr names this node and the stream's listener.
func (s Stream) LocalAddr() net.Addr { return s.conn.LocalAddr() }

// RemoteAddr names the peer and the stream's listener.
func (s Stream) RemoteAddr() net.Addr { return s.conn.RemoteAddr() }

// SetDeadline implements net.Conn.
func (s Stream) SetDeadline(t time.Time) error { return s.conn.SetDeadline(t) }

// SetReadDeadline implements net.Conn.
func (s Stream) SetReadDeadline(t time.Time) error { return s.conn.SetReadDeadline(t) }

// SetWriteDeadline implements net.Conn.
func (s Stream) SetWriteDeadline(t time.Time) error { return s.conn.SetWriteDeadline(t) }

// OpenStream opens a stream to the peer's listener with the given name. Either side of
// an endpoint may. The connection is of type Stream.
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
