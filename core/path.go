package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/sdk"
)

// A path is what users call a lane: one way to the peer, across all the
// connections that it has had. Endpoint.mu guards all but key and kind.
type path struct {
	// key is the listener's name for it, or empty for the dialled address.
	key, kind string
	name      string

	lane     *session.Lane // nil while down
	laneID   uint64
	state    LaneState
	reason   string
	failures uint64
	// sent and received sum the earlier connections.
	sent, received uint64
	// sentAtTick and throughput are for the policy.
	sentAtTick, throughput uint64
}

// path returns the path with the given key, which it adds if need be. It returns nil past the limit.
func (e *Endpoint) path(key, kind string) *path {
	e.mu.Lock()
	defer e.mu.Unlock()
	if i := slices.IndexFunc(e.paths, func(p *path) bool { return p.key == key }); i >= 0 {
		return e.paths[i]
	}
	if len(e.paths) > maxOffers {
		return nil
	}
	p := &path{key: key, kind: kind, state: LaneProbing}
	e.nameLocked(p, cmp.Or(key, kind))
	e.paths = append(e.paths, p)
	return p
}

// nameLocked names p, with a suffix if two paths leave by one interface.
func (e *Endpoint) nameLocked(p *path, name string) {
	p.name = fault.Printable(name)
	for i := 2; slices.ContainsFunc(e.paths, func(other *path) bool { return other != p && other.name == p.name }); i++ {
		p.name = fmt.Sprintf("%s#%d", fault.Printable(name), i)
	}
}

func (e *Endpoint) pathName(p *path) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return p.name
}

// forbids returns why a kind of lane may not carry data, if so.
func (e *Endpoint) forbids(kind string) string {
	omits := func(allowed []string) bool {
		return (len(allowed) > 0 || kind == sdk.KindVerbs) && !slices.Contains(allowed, kind)
	}
	switch {
	case omits(e.node.config.Lanes):
		return "this node's settings do not allow " + kind
	case omits(e.peerLanes):
		return "the peer's settings do not allow " + kind
	}
	return ""
}

// A connection is one life of a path.
type connection struct {
	endpoint *Endpoint
	path     *path
	lane     *session.Lane
	// starved says that the lane carries nothing for want of a resource, which may come back.
	starved bool
}

var errReplaced = errors.New("the peer connected again")

// connect turns an authenticated link into the path's lane. It closes the link if that fails.
func (e *Endpoint) connect(p *path, id uint64, driver hostfabric.Driver, link *hostfabric.Link, encrypt bool) (*connection, error) {
	if p == nil {
		link.Conn.Close()
		return nil, fault.Violation("too many lanes")
	}
	name := driver.Name(link.Conn)
	e.mu.Lock()
	if p.laneID == 0 {
		e.nameLocked(p, name)
	}
	lane := e.session.NewLane(id, p.name)
	e.mu.Unlock()

	unwatch := context.AfterFunc(e.ctx, func() { link.Conn.Close() })
	opened, err := driver.Open(link, hostfabric.Options{Encrypt: encrypt, Unusable: e.forbids(p.kind), Wake: lane.Wake})
	unwatch()
	if err != nil {
		link.Conn.Close()
		e.mu.Lock()
		defer e.mu.Unlock()
		if p.lane == nil && !e.dialled {
			p.state, p.reason = LaneDown, fault.Printable(err.Error())
		}
		return nil, err
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if id <= p.laneID {
		opened.Close()
		return nil, errReplaced
	}
	if p.lane != nil {
		p.lane.Fail(errReplaced)
		p.retireLocked(errReplaced)
	}
	lane.Attach(opened)
	p.lane, p.laneID, p.state = lane, id, LaneProbing
	c := &connection{endpoint: e, path: p, lane: lane}
	if reason := opened.Info().Unusable; reason != "" {
		p.state, p.reason = LaneRejected, reason
		if e.forbids(p.kind) == "" {
			c.starved = true
			e.node.report(e, e.laneSubject(p.name), errors.New(reason))
		}
	}
	return c, nil
}

func (p *path) retireLocked(cause error) {
	stats := p.lane.Stats()
	p.sent, p.received = p.sent+stats.Sent, p.received+stats.Received
	if p.lane, p.state = nil, LaneDown; stats.Unusable == "" {
		p.reason = fault.Printable(cause.Error())
		p.failures++
	}
}

func (e *Endpoint) laneSubject(name string) errlog.Subject {
	return errlog.Subject{Op: "lane", Peer: e.label, Lane: name}
}

// follow tells the policy and the user when the lane is proved and when it fails, and returns why it did.
func (c *connection) follow() error {
	e, p := c.endpoint, c.path
	name := e.pathName(p)
	select {
	case <-c.lane.Proven():
		c.ifCurrent(func() { p.state, p.reason = LaneUp, "" })
		e.node.errors.Recover(e.laneSubject(name))
		e.node.events.publish(Event{Kind: EventLaneUp, Endpoint: e, Lane: name})
		e.replan()
		<-c.lane.Done()
	case <-c.lane.Done():
	}
	err := c.lane.Err()
	c.ifCurrent(func() { p.retireLocked(err) })
	e.changed.Fire()
	e.replan()
	// When a peer dies, the endpoint's end says it once.
	if !errors.Is(err, hostfabric.ErrPeerExited) && e.session.Err() == nil && c.lane.Stats().Unusable == "" {
		e.node.events.publish(Event{Kind: EventLaneDown, Endpoint: e, Lane: name, Err: describe(e.laneSubject(name), err)})
		e.reportLane(name, err)
	}
	return err
}

func (c *connection) ifCurrent(change func()) {
	c.endpoint.mu.Lock()
	defer c.endpoint.mu.Unlock()
	if c.path.lane == c.lane {
		change()
	}
}

func (e *Endpoint) markDown(p *path, cause error) {
	e.mu.Lock()
	p.state, p.reason = LaneDown, fault.Printable(cause.Error())
	name := p.name
	e.mu.Unlock()
	e.reportLane(name, cause)
}

// laneGrace is how long the peer's goodbye may lag behind the lane that its closing broke.
const laneGrace = 20 * time.Millisecond

// reportLane reports a lane's failure, unless the endpoint's end turns out to explain it.
func (e *Endpoint) reportLane(name string, cause error) {
	e.node.goroutines.Go(func() {
		if !sleep(e.ctx, laneGrace) {
			return
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		e.node.report(e, e.laneSubject(name), cause)
		if slices.ContainsFunc(e.paths, func(p *path) bool { return p.name == name && p.state == LaneUp }) {
			e.node.errors.Recover(e.laneSubject(name))
		}
	})
}

func (e *Endpoint) reject(p *path, reason string) {
	e.mu.Lock()
	p.state, p.reason = LaneRejected, fault.Printable(reason)
	e.mu.Unlock()
	e.endIfHopeless()
}

// endIfHopeless ends an endpoint all of whose paths are rejected.
func (e *Endpoint) endIfHopeless() {
	e.mu.Lock()
	hope := slices.ContainsFunc(e.paths, func(p *path) bool { return p.state != LaneRejected })
	e.mu.Unlock()
	if hope {
		return
	}
	cause := ErrNoLane
	if e.hasPlan() {
		cause = ErrPeerLost
	}
	e.session.End(fmt.Errorf("%w%s", cause, e.laneReasons()))
}

func (e *Endpoint) laneReasons() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	var reasons strings.Builder
	for _, p := range e.paths {
		if p.reason != "" {
			fmt.Fprintf(&reasons, "; %s: %s", p.name, p.reason)
		}
	}
	return reasons.String()
}

func (e *Endpoint) usableLanes() int { return len(e.selectInput().Lanes) }
