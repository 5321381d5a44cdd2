package core

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/handshake"
	"github.com/wasmlane/wasmlane/protocols/loan"
	"github.com/wasmlane/wasmlane/protocols/message"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/rma"
	"github.com/wasmlane/wasmlane/protocols/rpc"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/stream"
	"github.com/wasmlane/wasmlane/protocols/tag"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// An Endpoint is one session with one peer process. It outlives its lanes, and
// ends when either side closes it or the peer is lost.
type Endpoint struct {
	node      *Node
	session   *session.Session
	transfers *rendezvous.Transfers
	messages  *message.Protocol
	loans     *loan.Pool
	tags      *tag.Peer
	memory    *rma.Client
	streams   *stream.Protocol
	calls     *rpc.Protocol

	id     uint64
	opened time.Time
	// label names the peer in errors.
	label, address, secret string
	peer                   NodeInfo
	peerLanes              []string
	certificate            *x509.Certificate
	dialled, direct, local bool

	// ctx ends with the session.
	ctx      context.Context
	cancel   context.CancelFunc
	close    func() error
	lastLane atomic.Uint64
	// movedAtTick is the session's traffic when the policy's tick last looked.
	movedAtTick uint64

	// changed fires when the state may have.
	changed progress.Signal

	// describing is held from when the peer asks for a snapshot until it has the reply.
	describing atomic.Bool

	planning sync.Mutex // one question to the policy at a time
	planned  chan struct{}

	mu      sync.Mutex
	paths   []*path
	plan    planState
	entered trafficEntry
}

// A contact is what the first handshake tells of a peer.
type contact struct {
	terms           handshake.Terms
	link            *hostfabric.Link
	secret, address string
	dialled, direct bool
}

func (n *Node) newEndpointLocked(c contact) *Endpoint {
	n.lastID++
	e := &Endpoint{
		node: n, id: n.lastID, opened: time.Now(), planned: make(chan struct{}),
		address: c.address, secret: c.secret, dialled: c.dialled, direct: c.direct,
		local:     c.direct || c.terms.Host != "" && c.terms.Host == n.terms.Host,
		peer:      NodeInfo{Name: fault.Printable(c.terms.Name), Incarnation: fault.Printable(c.terms.Incarnation), Labels: c.terms.Labels},
		peerLanes: c.terms.Lanes,
	}
	e.label = fmt.Sprintf("%s (%s)", e.peer.Name, c.address)
	if certificates := c.link.TLS.ConnectionState().PeerCertificates; n.keySource == "" && len(certificates) > 0 {
		e.certificate = certificates[0]
	}
	e.ctx, e.cancel = context.WithCancel(n.ctx)
	e.close = closeOnce(e.shutDown)

	e.assemble(min(n.config.SessionTimeout, max(c.terms.Expiry, minInterval)))
	n.endpoints[e.id] = e
	n.goroutines.Add(1) // until forget
	return e
}

// assemble makes the session and its protocols, which hear of its end in this order.
func (e *Endpoint) assemble(expiry time.Duration) {
	n, owner, limits := e.node, (*consumer)(e), e.node.config.Limits
	s := session.New(session.Config{
		Engine: n.engine, Credit: n.budgets.backlog, Replay: limits.Replay, Queue: limits.Replies,
		LaneTimeout: n.config.LaneTimeout, Expiry: expiry, Cover: n.regions.Cover,
	})
	e.session, e.transfers = s, rendezvous.New(s)
	e.loans = loan.NewPool(s, e.transfers, limits.Loans, e.local && e.forbids(sdk.KindSHM) == "")
	e.messages = message.New(s, e.transfers, e.loans, message.Config{
		Consumer: owner, Buffers: n.budgets.buffers, MaxPayload: limits.MaxMessage, ReplyBytes: limits.Replies,
	})
	e.tags = n.tags.NewPeer(s, e.transfers, owner)
	e.memory = n.regions.Attach(s, e.transfers)
	e.streams = stream.New(s, stream.Config{
		Owner: owner, Listeners: &n.streamListeners, Windows: n.budgets.backlog, MaxStreams: limits.Streams, All: n.budgets.streams, Dialler: e.dialled,
	})
	e.calls = rpc.New(s, e.transfers, rpc.Config{
		Owner: owner, Methods: &n.methods, MaxPayload: limits.MaxMessage, Buffers: n.budgets.buffers,
	})
	s.Register((*ending)(e))
}

// ID is unique among the node's endpoints.
func (e *Endpoint) ID() uint64 { return e.id }

// Peer returns what the peer says of itself.
func (e *Endpoint) Peer() NodeInfo {
	peer := e.peer
	peer.Labels = maps.Clone(peer.Labels)
	return peer
}

// PeerCertificate returns the peer's proven identity under Config.TLS. It is nil
// under a cluster key, which proves only that the peer belongs.
func (e *Endpoint) PeerCertificate() *x509.Certificate { return e.certificate }

// Done is closed when the endpoint has ended.
func (e *Endpoint) Done() <-chan struct{} { return e.session.Done() }

// Err returns why the endpoint ended, or nil while it is open.
func (e *Endpoint) Err() error { return e.failed("endpoint", e.session.Err()) }

// Flush returns when the peer has everything that was sent before, and has applied
// the puts. Its handlers may not have run yet. The errors of requests and windows
// stay with them. Flush reports, once, the first failure that has no other caller
// to go to, such as a small message for an unknown handler.
func (e *Endpoint) Flush(ctx context.Context) error { return e.failed("flush", e.flush(ctx)) }

func (e *Endpoint) flush(ctx context.Context) error {
	if err := e.memory.Fence(ctx); err != nil {
		return err
	}
	if err := e.transfers.Drain(ctx, sdk.OpAny); err != nil {
		return err
	}
	if err := e.session.Flush(ctx); err != nil {
		return err
	}
	if e.transfers.Interrupted() {
		return fault.Unknown(e.session.Err())
	}
	return e.messages.TakeFailure()
}

// Close gives the peer's running calls a fifth of Config.CloseTimeout to be answered,
// refuses further sends, and flushes for the rest. Then it ends the endpoint, which
// fails every operation that still waits. Its error is that of the flush.
func (e *Endpoint) Close() error { return e.close() }

func (e *Endpoint) shutDown() error {
	timeout := e.node.config.CloseTimeout
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	// The last twentieth is the goodbye's, which the peer might miss if the lanes closed right behind it.
	flushing, stop := context.WithTimeout(ctx, timeout-timeout/20)
	defer stop()
	// A handler that waits for its context would use up all the time.
	answering, stop := context.WithTimeout(ctx, timeout/5)
	defer stop()
	_ = e.calls.Drain(answering) // Their callers hear if they are cut off.
	e.session.StopSending()
	err := e.flush(flushing)
	e.session.Close(ctx)
	e.tags.Discard()
	return e.failed("close", err)
}

// ending is an Endpoint as the last protocol of its session, which hears of its end.
type ending Endpoint

func (*ending) Receive(wire.Kind, uint64, []byte) error { return nil }

func (end *ending) End(cause error) {
	end.cancel()
	end.changed.Fire()
	go (*Endpoint)(end).forget(cause)
}

func (e *Endpoint) forget(cause error) {
	n := e.node
	defer n.goroutines.Done()
	e.snapshot(false) // The node's totals keep its traffic.
	n.mu.Lock()
	delete(n.endpoints, e.id)
	if !e.dialled {
		delete(n.accepted, e.secret)
	}
	n.mu.Unlock()

	e.planning.Lock()
	defer e.planning.Unlock()
	if !e.hasPlan() {
		return // It never opened. Its dialler has the error.
	}
	subject := errlog.Subject{Op: "endpoint", Peer: e.label}
	orderly := cause == ErrPeerClosed //nolint:errorlint // Wrapped, it carries the peer's complaint.
	switch {
	case errors.Is(cause, net.ErrClosed):
	case e.session.Undelivered() || e.transfers.Interrupted():
		n.report(e, subject, fault.Unknown(fmt.Errorf("%w before it confirmed all that it was sent", cause)))
	case !orderly:
		n.report(e, subject, cause)
	}
	n.events.publish(Event{Kind: EventClosed, Endpoint: e, Err: e.Err()})
}

// slowCall is how long calls may wait in vain before the log says what for.
const slowCall = 10 * time.Second

func (e *Endpoint) tick(elapsed time.Duration) {
	e.session.Tick(elapsed)
	e.memory.Sweep()
	for _, w := range e.session.Waiting() {
		if waited := time.Since(w.Since); waited >= slowCall && waited%slowCall < elapsed {
			e.node.report(e, errlog.Subject{Op: "wait", Peer: e.label},
				fmt.Errorf("%d calls have waited %v for %s", w.Calls, waited.Round(time.Second), w.For))
		}
	}
}
