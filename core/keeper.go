package core

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/shm"
	"github.com/wasmlane/wasmlane/internal/clock"
	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/protocols/handshake"
	"github.com/wasmlane/wasmlane/sdk"
)

const (
	// A lane that lasts settledAfter, or brings settledBytes, has ended its run of failures.
	settledAfter = time.Second
	settledBytes = 64 << 10
	// An address that has never led to the peer is probably on another network, and is tried seldom.
	unreachedPause = 30 * time.Second
	sparePause     = 20 * time.Millisecond
)

// A keeper is the dialler's goroutine for one path: it connects, and connects again after a failure.
type keeper struct {
	endpoint *Endpoint
	path     *path
	// routes are alternatives.
	routes []route
	// expected marks shared memory and RDMA, which the user counts on, and is told about if they do not
	// work. A further network address is only a guess, proved by who answers its handshake.
	expected bool
	// reached says that the path has led to the peer.
	reached bool
	// hunger is the last pause before another try for a starved lane.
	hunger time.Duration
}

// keepAll keeps the first lane and each offered one, until the endpoint ends.
func (e *Endpoint) keepAll(link *hostfabric.Link, welcome *handshake.Welcome) {
	n := e.node
	first := &keeper{endpoint: e, path: e.path("", n.network.Kind()), routes: []route{{n.network, e.address}}, reached: true}
	others := e.keepersFor(welcome.Offers[:min(len(welcome.Offers), maxOffers)])
	c, err := e.connect(first.path, e.lastLane.Load(), n.network, link, welcome.Encrypt)
	e.endIfHopeless()
	var keepers sync.WaitGroup
	for _, k := range others {
		keepers.Go(func() {
			// Dial waits for the first lane, whose round trip need not share the CPU with more handshakes.
			if err == nil && e.forbids(n.network.Kind()) == "" {
				select {
				case <-e.planned:
				case <-c.lane.Done():
				}
			}
			k.keep(k.connect())
		})
	}
	first.keep(c, err)
	keepers.Wait()
}

func (k *keeper) connect() (c *connection, err error) {
	e := k.endpoint
	hello := handshake.Hello{Terms: e.node.terms, Session: e.secret, To: e.peer.Incarnation, Path: k.path.key}
	for i, r := range k.routes {
		hello.Lane = e.lastLane.Add(1)
		link, welcome, failure := e.node.call(e.ctx, r.driver, r.address, e.node.clientTLS(e.address), hello)
		if failure == nil {
			if c, failure = e.connect(k.path, hello.Lane, r.driver, link, welcome.Encrypt); failure == nil || !k.expected {
				// The route that has led to the peer goes first, and only its failure tells of the peer.
				k.reached, k.routes[0], k.routes[i] = true, r, k.routes[0]
				return c, failure
			}
		}
		switch {
		case k.reached || k.expected:
			err = cmp.Or(err, failure)
		case err == nil:
			err = fmt.Errorf("at %s: %w", r.address, failure)
		default:
			err = fmt.Errorf("%w; at %s: %w", err, r.address, failure)
		}
	}
	return nil, err
}

func (k *keeper) keep(c *connection, err error) {
	e := k.endpoint
	attempts := retries{node: e.node, endpoint: e.id, input: sdk.RetryInput{Target: sdk.TargetLane, Address: k.routes[0].address}}
	for ; ; c, err = k.connect() {
		if err == nil && c.starved {
			if !k.outwait() {
				return
			}
			continue
		}
		if err == nil {
			k.hunger = 0
			e.endIfHopeless()
			since := time.Now()
			if err = c.follow(); time.Since(since) > settledAfter || c.lane.Stats().Received > settledBytes {
				attempts.reset()
			}
		} else if e.ctx.Err() == nil && !k.failedToConnect(err) {
			return
		}
		if e.ctx.Err() != nil || !k.pause(&attempts, err) {
			return
		}
	}
}

// outwait leaves a starved lane in place, as a sign of life, until it is time for another try.
func (k *keeper) outwait() bool {
	k.endpoint.endIfHopeless()
	k.hunger = min(max(2*k.hunger, time.Second), unreachedPause)
	return clock.Sleep(k.endpoint.ctx, k.hunger)
}

// failedToConnect draws conclusions from a failed attempt, and reports whether another makes sense.
func (k *keeper) failedToConnect(err error) bool {
	e := k.endpoint
	stranded, local := e.usableLanes() == 0, k.path.kind == shm.Kind
	switch {
	case errors.Is(err, errForgotten),
		k.reached && stranded && (errors.Is(err, errStranger) || errors.Is(err, ErrKeyMismatch)),
		// A node listens for as long as it lives, and nothing stands between it and loopback.
		k.reached && stranded && e.direct && errors.Is(err, syscall.ECONNREFUSED):
		// Its goodbye may be on its way, and says more.
		if stranded || clock.Sleep(e.ctx, settledAfter) {
			e.session.End(fmt.Errorf("%w: %s", ErrPeerLost, err.Error()))
		}
		return false
	case k.reached:
		e.markDown(k.path, err)
		return true
	case local && (errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOENT)):
		k.forgo(errors.New("the peer's socket is out of reach, as from another network namespace; give both nodes a shared SocketDir"))
		return false
	case local && errors.Is(err, syscall.EACCES):
		k.forgo(err)
		return false
	case errors.Is(err, errStranger) || ClassOf(err) == Permanent:
		e.reject(k.path, err.Error())
		return false
	case local:
		e.markDown(k.path, err)
		return true
	case k.expected:
		k.forgo(err)
		return clock.Sleep(e.ctx, unreachedPause)
	default:
		e.reject(k.path, err.Error())
		return clock.Sleep(e.ctx, unreachedPause)
	}
}

// forgo rejects an expected path, and tells the user.
func (k *keeper) forgo(cause error) {
	e := k.endpoint
	if e.reject(k.path, cause.Error()); e.forbids(k.path.kind) == "" {
		e.reportLane(e.pathName(k.path), cause)
	}
}

// pause waits as the policy says, and reports whether to connect again.
func (k *keeper) pause(attempts *retries, err error) bool {
	e := k.endpoint
	attempts.input.Lane = e.pathName(k.path)
	switch attempts.wait(e.ctx, err, e.usableLanes()) {
	case sdk.GiveUp:
		if e.ctx.Err() == nil {
			e.node.report(e, errlog.Subject{Op: "retry", Peer: e.label, Lane: attempts.input.Lane}, attempts.explain(err))
			e.reject(k.path, "given up after: "+err.Error())
		}
		return false
	case sdk.OtherLane:
		for e.usableLanes() > 0 && clock.Sleep(e.ctx, sparePause) {
		}
	}
	return e.ctx.Err() == nil
}
