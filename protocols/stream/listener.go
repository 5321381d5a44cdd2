package stream

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// acceptQueue bounds the streams that wait for Accept. More are refused.
const acceptQueue = 4096

// Listeners holds one node's listeners. The zero value is empty.
type Listeners struct {
	mu     sync.Mutex
	closed bool
	byName map[string]*Listener
}

// A Listener takes the streams that peers open to its name.
type Listener struct {
	all     *Listeners
	addr    Addr
	streams chan *Stream // closed by Close
}

// Listen starts to take streams for addr.Name.
func (all *Listeners) Listen(addr Addr) (*Listener, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	switch {
	case all.closed:
		return nil, net.ErrClosed
	case len(addr.Name) > MaxName:
		return nil, fault.TooLarge("a listener's name", len(addr.Name), MaxName)
	case all.byName[addr.Name] != nil:
		return nil, fmt.Errorf("%q: %w", addr.Name, syscall.EADDRINUSE)
	case all.byName == nil:
		all.byName = map[string]*Listener{}
	}
	l := &Listener{all: all, addr: addr, streams: make(chan *Stream, acceptQueue)}
	all.byName[addr.Name] = l
	return l, nil
}

func (all *Listeners) offer(s *Stream) wire.Verdict {
	all.mu.Lock()
	defer all.mu.Unlock()
	l := all.byName[s.name]
	if l == nil {
		return wire.NoListener
	}
	select {
	case l.streams <- s:
		return wire.Accepted
	default:
		return wire.OverBudget
	}
}

// Close closes every listener, and refuses new ones.
func (all *Listeners) Close() {
	all.mu.Lock()
	all.closed = true
	listeners := slices.Collect(maps.Values(all.byName))
	all.mu.Unlock()
	for _, l := range listeners {
		l.Close()
	}
}

// Accept waits for the next stream.
func (l *Listener) Accept() (*Stream, error) {
	s, ok := <-l.streams
	if !ok {
		return nil, l.closedError("accept")
	}
	// The answer to its opening is sent under this lock, and must precede its data.
	s.protocol.session.Lock()
	defer s.protocol.session.Unlock()
	return s, nil
}

// Close closes the listener and the streams that it has not handed out.
func (l *Listener) Close() error {
	l.all.mu.Lock()
	open := l.all.byName[l.addr.Name] == l
	if open {
		delete(l.all.byName, l.addr.Name)
		close(l.streams)
	}
	l.all.mu.Unlock()
	if !open {
		return l.closedError("close")
	}
	for s := range l.streams {
		s.Close()
	}
	return nil
}

func (l *Listener) closedError(op string) error {
	return &net.OpError{Op: op, Net: l.addr.Network(), Addr: l.addr, Err: net.ErrClosed}
}

// Addr returns the listener's address.
func (l *Listener) Addr() net.Addr { return l.addr }
