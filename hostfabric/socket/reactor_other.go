//go:build !linux

package socket

import "net"

// A Reactor has nothing to do here: each socket brings its own goroutines.
type Reactor struct{}

// NewReactor returns a reactor.
func NewReactor() (*Reactor, error) { return &Reactor{}, nil }

// Check does nothing.
func (*Reactor) Check() {}

// Close does nothing.
func (*Reactor) Close() error { return nil }

// Adopt takes over conn, and calls wake as the socket's user asks.
func (*Reactor) Adopt(conn *net.TCPConn, wake func()) (Socket, error) {
	return Emulate(conn, wake), nil
}
