package core

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/memory"
	"github.com/wasmlane/wasmlane/protocols/handshake"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// A puppet is a real endpoint whose lanes lead to the test. The third has a card.
type puppet struct {
	endpoint *Endpoint
	lanes    [3]*puppetLane
}

func newPuppet(t *testing.T, n *Node, name string) *puppet {
	conn, _ := net.Pipe()
	link := hostfabric.NewLink(conn, tls.Server, n.tls)
	n.mu.Lock()
	e := n.newEndpointLocked(contact{terms: handshake.Terms{Name: name, Expiry: time.Hour}, link: link})
	n.mu.Unlock()
	p := &puppet{endpoint: e}
	for i := range p.lanes {
		p.lanes[i] = &puppetLane{name: fmt.Sprint("puppet/", i), posted: map[wire.Kind]int{}}
		c, err := e.connect(e.path(p.lanes[i].name, "puppet"), uint64(i+1), puppetDriver{lane: p.lanes[i], card: i == 2}, link, false)
		must(t, err)
		n.goroutines.Go(func() { _ = c.follow() })
		synctest.Wait()
	}
	return p
}

func (p *puppet) send(lane int, h wire.Header, body []byte, split bool) {
	head := make([]byte, wire.HeaderSize)
	if h.Put(head); split {
		p.lanes[lane].push(hostfabric.Arrival{Data: head, Rest: len(body)}, body)
	} else {
		p.lanes[lane].push(hostfabric.Arrival{Data: append(head, body...)}, nil)
	}
}

// deliver returns when the endpoint has done all that it can with what was sent.
func (p *puppet) deliver() {
	for _, lane := range p.lanes {
		lane.wake()
	}
	synctest.Wait()
	// A handler that blocks holds up its poller until the watchdog looks.
	time.Sleep(5 * time.Millisecond)
	synctest.Wait()
}

// sequenced returns how many sequenced frames the endpoint has sent.
func (p *puppet) sequenced() (next uint64) {
	for _, lane := range p.lanes {
		lane.mu.Lock()
		next = max(next, lane.next)
		lane.mu.Unlock()
	}
	return next
}

type puppetDriver struct {
	hostfabric.Driver
	lane *puppetLane
	card bool
}

func (d puppetDriver) Name(net.Conn) string { return d.lane.name }

func (d puppetDriver) Open(_ *hostfabric.Link, options hostfabric.Options) (hostfabric.Lane, error) {
	if d.lane.wake = options.Wake; d.card {
		// The peer's memory has the key 1.
		card := &memory.Card{}
		_, err := card.Pin(payload(0, hostileLarge), hostfabric.RemoteRead)
		return card.Equip(d.lane, options.Wake), err
	}
	return d.lane, nil
}

// A puppetLane answers probes by itself, and nothing else.
type puppetLane struct {
	name string
	wake func()

	mu     sync.Mutex
	inbox  []hostfabric.Arrival
	rests  bytes.Buffer
	full   bool
	posted map[wire.Kind]int
	next   uint64
}

func (l *puppetLane) push(arrival hostfabric.Arrival, rest []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inbox = append(l.inbox, arrival)
	l.rests.Write(rest)
}

func (l *puppetLane) toggleRoom() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.full = !l.full
	l.wake()
}

func (l *puppetLane) count(kind wire.Kind) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.posted[kind]
}

func (*puppetLane) Info() hostfabric.Info {
	return hostfabric.Info{Chunk: 16 << 10, EagerHint: sdk.MaxEager}
}

func (l *puppetLane) Post(frames []hostfabric.Frame, _ bool) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.full {
		return 0, hostfabric.ErrFull
	}
	for _, frame := range frames {
		if !frame.Bulk && len(frame.Head)+len(frame.Body) > hostfabric.MaxFrame {
			panic("the endpoint posted a frame that no lane carries")
		}
		h := wire.ParseHeader(frame.Head)
		if l.posted[h.Kind]++; h.Kind >= wire.FirstSequenced {
			l.next = max(l.next, h.Position+1)
		}
		if h.Kind == wire.Ping {
			pong := make([]byte, wire.HeaderSize)
			wire.Header{Kind: wire.Pong, Arg: h.Arg}.Put(pong)
			l.inbox = append(l.inbox, hostfabric.Arrival{Data: pong})
			l.wake()
		}
	}
	return len(frames), nil
}

func (l *puppetLane) WakeOnRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.full
}

func (l *puppetLane) Poll(arrivals []hostfabric.Arrival) (n int, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for n < len(arrivals) && len(l.inbox) > 0 && (n == 0 || arrivals[n-1].Rest == 0) {
		arrivals[n], l.inbox = l.inbox[0], l.inbox[1:]
		n++
	}
	return n, nil
}

func (l *puppetLane) ReadRest(dst []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return copy(dst, l.rests.Next(len(dst))), nil
}

func (l *puppetLane) WakeOnArrival() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.inbox) == 0 && l.rests.Len() == 0
}

func (*puppetLane) Keep([]hostfabric.Arrival) func() { return func() {} }
func (*puppetLane) Close() error                     { return nil }
