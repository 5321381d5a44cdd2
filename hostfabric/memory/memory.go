// Package memory is a network inside one process, for tests. Its connections
// can be cut at a chosen byte, silenced and delayed, and they block only on
// channels and timers, so that testing/synctest can run them in virtual time.
//
// Lanes use the tcp driver's framing, which the faults therefore exercise too.
package memory

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
	"github.com/wasmlane/wasmlane/hostfabric/tcp"
)

// Kind is the kind of this driver's lanes.
const Kind = "memory"

// A Network is a hostfabric.Driver that any number of nodes share. The zero value works.
type Network struct {
	// OnWire, if set before use, sees each new connection before any byte crosses it.
	OnWire func(*Wire)
	// Card, if set before use, makes each lane a hostfabric.Mover.
	Card *Card

	mu        sync.Mutex
	listeners map[string]*listener
	wires     []*Wire
}

// Kind returns "memory".
func (*Network) Kind() string { return Kind }

// Name returns "memory/" and the listener's address.
func (*Network) Name(c net.Conn) string { return Kind + "/" + c.(*conn).wire.Address }

// Offers makes each of a node's listeners a path of its own.
func (*Network) Offers(listener net.Addr, _ net.Conn) []hostfabric.Offer {
	return []hostfabric.Offer{{Kind: Kind, Path: Kind + "/" + listener.String(), Addresses: []string{listener.String()}}}
}

// Open makes a lane of a connection.
func (n *Network) Open(link *hostfabric.Link, options hostfabric.Options) (hostfabric.Lane, error) {
	lane := unhurried{tcp.NewLane(socket.Emulate(link.Conn, options.Wake), link, options), 16 << 10}
	if n.Card == nil {
		return lane, nil
	}
	lane.chunk = 128 << 10 // Past the eager size, so that a put can be one move.
	return n.Card.Equip(lane, options.Wake), nil
}

// unhurried turns off coalescing, which watches a clock that stands still in virtual time.
type unhurried struct {
	hostfabric.Lane
	chunk int
}

func (u unhurried) Info() hostfabric.Info {
	info := u.Lane.Info()
	info.Coalesce, info.Chunk = false, u.chunk
	return info
}

// Listen listens on any name.
func (n *Network) Listen(name string) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners[name] != nil {
		return nil, fmt.Errorf("listen %s: %w", name, syscall.EADDRINUSE)
	}
	if n.listeners == nil {
		n.listeners = map[string]*listener{}
	}
	l := &listener{network: n, name: address(name), conns: make(chan net.Conn), closed: make(chan struct{})}
	n.listeners[name] = l
	return l, nil
}

// Dial connects to a listener.
func (n *Network) Dial(ctx context.Context, name string) (net.Conn, error) {
	refused := fmt.Errorf("dial %s: %w", name, syscall.ECONNREFUSED)
	n.mu.Lock()
	l := n.listeners[name]
	n.mu.Unlock()
	if l == nil {
		return nil, refused
	}
	w, near, far := newWire(name)
	if n.OnWire != nil {
		n.OnWire(w)
	}
	n.mu.Lock()
	n.wires = append(n.wires, w)
	n.mu.Unlock()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		w.Cut()
		return nil, refused
	case <-ctx.Done():
		w.Cut()
		return nil, ctx.Err()
	}
}

// Wires returns the connections that are still open, oldest first.
func (n *Network) Wires() []*Wire {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.wires = slices.DeleteFunc(n.wires, (*Wire).Broken)
	return slices.Clone(n.wires)
}

type address string

func (address) Network() string  { return Kind }
func (a address) String() string { return string(a) }

type listener struct {
	network *Network
	name    address
	conns   chan net.Conn
	closed  chan struct{}
}

func (l *listener) Addr() net.Addr { return l.name }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[string(l.name)] == l {
		delete(l.network.listeners, string(l.name))
		close(l.closed)
	}
	return nil
}
