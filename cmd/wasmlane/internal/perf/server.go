package perf

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/control"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

// A seat is a client's place at the server. Having a handler id to itself
// spares every message a look-up by endpoint.
type seat struct {
	id      core.HandlerID
	session *session
	onCall  callHandler
}

// A server answers any number of clients.
type server struct {
	node *core.Node

	mu     sync.Mutex
	seats  map[*core.Endpoint]*seat
	vacant []core.HandlerID
	serial uint64
}

func openServer(ctx context.Context, o *nodeOptions) (*core.Node, error) {
	node, err := o.open(ctx, "perf-server", nil)
	if err == nil {
		serve(node)
	}
	return node, err
}

// serve registers a server's handlers on node.
func serve(node *core.Node) *server {
	s := &server{node: node, seats: map[*core.Endpoint]*seat{}}
	begin.Answer(node, s.begin)
	confirm.Answer(node, s.confirm)
	node.Handle(nudgeID, func(m core.Message) {
		if err := m.Reply(nudgeID, nil, nil); err != nil {
			control.Hangup(m.Endpoint, err)
		}
	})
	node.Handle(touchID, func(m core.Message) { readAll(m.Payload) })
	node.HandleCall(echoMethod, func(_ context.Context, call core.Call) ([]byte, error) { return call.Request, nil })
	node.HandleCall(sessionMethod, s.call)
	return s
}

func (s *server) begin(ep *core.Endpoint, asked spec) (welcome, error) {
	t, err := findTest(asked.Test)
	if err == nil {
		err = asked.check(t)
	}
	if err != nil {
		return welcome{}, err
	}
	started, err := s.replaceSession(ep, asked)
	if err != nil {
		return welcome{}, err
	}
	runtime.GC() // The last session's buffers go now, and not while a clock runs.
	// This can take seconds, so other clients must not wait for it.
	if err := t.server(started); err != nil {
		started.end()
		return welcome{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seats[ep] != nil {
		s.node.Handle(started.ID, started.onMessage)
		s.seats[ep].onCall = started.onCall
	}
	return started.welcome, nil
}

func (s *server) replaceSession(ep *core.Endpoint, asked spec) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place, err := s.seatLocked(ep)
	if err != nil {
		return nil, err
	}
	s.clearLocked(place)
	s.serial++
	place.session = newSession(s.node, ep, asked, welcome{ID: place.id, Serial: s.serial})
	return place.session, nil
}

var errNoTest = errors.New("no such test has begun")

func (s *server) confirm(ep *core.Endpoint, _ struct{}) (pattern.Tally, error) {
	if place := s.find(ep); place.session != nil {
		return place.session.tally(), nil
	}
	return pattern.Tally{}, errNoTest
}

func (s *server) call(ctx context.Context, call core.Call) ([]byte, error) {
	if place := s.find(call.Endpoint); place.onCall != nil {
		return place.onCall(ctx, call)
	}
	return nil, errNoTest
}

// find returns a copy of ep's seat, which is empty if it has none.
func (s *server) find(ep *core.Endpoint) seat {
	s.mu.Lock()
	defer s.mu.Unlock()
	if place := s.seats[ep]; place != nil {
		return *place
	}
	return seat{}
}

// clearLocked ends the seat's session and lets go of its buffers.
func (s *server) clearLocked(place *seat) {
	if place.session != nil {
		place.session.end()
	}
	*place = seat{id: place.id}
	s.node.Handle(place.id, ignore)
}

// seatLocked returns ep's seat, which it keeps until it ends.
func (s *server) seatLocked(ep *core.Endpoint) (*seat, error) {
	if place := s.seats[ep]; place != nil {
		return place, nil
	}
	place := new(seat)
	if last := len(s.vacant) - 1; last >= 0 {
		place.id, s.vacant = s.vacant[last], s.vacant[:last]
	} else if next := int(firstSessionID) + len(s.seats); next <= math.MaxUint16 {
		place.id = core.HandlerID(next)
	} else {
		return nil, fmt.Errorf("the server is full, with %d clients", len(s.seats))
	}
	s.seats[ep] = place
	go func() {
		<-ep.Done()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.clearLocked(place)
		delete(s.seats, ep)
		s.vacant = append(s.vacant, place.id)
	}()
	return place, nil
}
