package core

import (
	"context"
	"errors"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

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
	opened, err := driver.Open(link, hostfabric.Options{Encrypt: encrypt, Unusable: e.forbids(p.kind), Filler: wire.Filler(), Wake: lane.Wake})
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
