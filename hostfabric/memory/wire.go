package memory

import (
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Direction is one way along a wire.
type Direction int

// The directions.
const (
	ToListener Direction = iota
	ToDialler
)

// A Wire is one connection, as the place where faults happen. Its methods are safe for concurrent use.
type Wire struct {
	// Address is the listener's.
	Address string

	ends   [2]net.Conn
	left   [2]atomic.Int64
	delay  atomic.Int64
	silent atomic.Bool
	wasCut atomic.Bool
	broken chan struct{}
	hangUp func()
}

type conn struct {
	net.Conn
	wire *Wire
}

func newWire(address string) (w *Wire, dialler, listener net.Conn) {
	w = &Wire{Address: address, broken: make(chan struct{})}
	dialler, w.ends[ToListener] = net.Pipe()
	listener, w.ends[ToDialler] = net.Pipe()
	w.hangUp = sync.OnceFunc(func() {
		close(w.broken)
		w.ends[0].Close()
		w.ends[1].Close()
	})
	for _, d := range []Direction{ToListener, ToDialler} {
		w.left[d].Store(math.MaxInt64)
		go w.carry(d)
	}
	return w, &conn{dialler, w}, &conn{listener, w}
}

func (w *Wire) carry(d Direction) {
	from, to := w.ends[d], w.ends[1-d]
	piece := make([]byte, 32<<10)
	for {
		n, err := from.Read(piece)
		if w.silent.Load() {
			// Not even a hang-up gets through.
			if err != nil {
				return
			}
			continue
		}
		if err != nil || !w.pass(d, to, piece[:n]) {
			w.hangUp()
			return
		}
	}
}

func (w *Wire) pass(d Direction, to net.Conn, data []byte) bool {
	if delay := time.Duration(w.delay.Load()); delay > 0 {
		select {
		case <-time.After(delay):
		case <-w.broken:
		}
	}
	left := w.left[d].Add(-int64(len(data)))
	data = data[:max(int64(len(data))+min(left, 0), 0)]
	if _, err := to.Write(data); err != nil {
		return false
	}
	if left <= 0 {
		w.wasCut.Store(true)
	}
	return left > 0
}

// Cut breaks the connection now. Both sides see it.
func (w *Wire) Cut() {
	w.wasCut.Store(true)
	w.hangUp()
}

// CutAfter breaks the connection once n more bytes have gone in one direction.
func (w *Wire) CutAfter(d Direction, n int) { w.left[d].Store(int64(n)) }

// Silence drops everything from now on, and tells neither side.
func (w *Wire) Silence() { w.silent.Store(true) }

// Delay holds each write for d.
func (w *Wire) Delay(d time.Duration) { w.delay.Store(int64(d)) }

// WasCut reports whether Cut or CutAfter has struck.
func (w *Wire) WasCut() bool { return w.wasCut.Load() }

// Broken reports whether the connection has ended, for any reason.
func (w *Wire) Broken() bool {
	select {
	case <-w.broken:
		return true
	default:
		return false
	}
}
