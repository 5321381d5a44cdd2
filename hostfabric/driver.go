package hostfabric

import (
	"context"
	"net"
)

// A Driver makes one kind of lane. Every lane starts as a stream connection,
// over which the core authenticates the peer before the driver takes over.
// Its methods are safe for concurrent use.
type Driver interface {
	// Kind is the lanes' kind, such as "shm".
	Kind() string
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
	// Offers lists the paths to a listener that are worth trying for a peer who came by via.
	Offers(listener net.Addr, via net.Conn) []Offer
	// Name returns the name of the lane that conn would become, such as "tcp/eth0".
	Name(conn net.Conn) string
	// Open turns an authenticated link into a lane. Both sides call it. It may talk
	// to the peer, within the link's deadline. If it fails, the caller closes the link.
	Open(link *Link, options Options) (Lane, error)
}

// An Offer is one way to reach a node.
type Offer struct {
	Kind string `json:"kind"`
	// Path is the offering node's name for the lane.
	Path string `json:"path"`
	// Addresses are alternatives. If there are none, Reason says why.
	Addresses []string `json:"addresses,omitempty"`
	Reason    string   `json:"reason,omitempty"`
}

// Options are what the two sides agreed for a lane, and how it reports back.
type Options struct {
	Encrypt bool
	// Unusable, if set, says why the lane is wanted only as a sign of life.
	Unusable string
	// Filler, if set, is a frame that the peer ignores. The lane may put it between any two others.
	Filler []byte
	// Wake answers WakeOnRoom and WakeOnArrival. It does not block, may be called
	// from any goroutine, and tolerates calls that nobody asked for.
	Wake func()
}
