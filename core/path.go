package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/internal/clock"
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
	switch {
	case omits(e.node.config.Lanes, kind):
		return "this node's settings do not allow " + kind
	case omits(e.peerLanes, kind):
		return "the peer's settings do not allow " + kind
	}
	return ""
}

// omits reports whether a Config.Lanes rules a kind out. An empty one allows all but verbs.
func omits(lanes []string, kind string) bool {
	return (len(lanes) > 0 || kind == sdk.KindVerbs) && !slices.Contains(lanes, kind)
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
		if !clock.Sleep(e.ctx, laneGrace) {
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
