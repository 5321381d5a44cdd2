package perf

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/control"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

// A session is the server's side of one trial. Only its endpoint's handlers
// use it, and they run one at a time, so it needs no lock.
type session struct {
	ep *core.Endpoint
	sink
}

// A seat is a client's place at the server. Having a handler id to itself
// spares every message a look-up by endpoint.
type seat struct {
	id      core.HandlerID
	session *session
}

// A server answers any number of clients.
type server struct {
	node *core.Node

	mu     sync.Mutex
	seats  map[*core.Endpoint]*seat
	vacant []core.HandlerID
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
	return s
}

func (s *server) begin(ep *core.Endpoint, asked spec) (core.HandlerID, error) {
	t, err := findTest(asked.Test)
	if err != nil {
		return 0, err
	}
	if asked.Size < 0 || asked.Size > maxSize || asked.Senders < 1 || asked.Senders > maxSenders {
		return 0, fmt.Errorf("%d senders of %d bytes is out of range", asked.Senders, asked.Size)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	place, err := s.seatLocked(ep)
	if err != nil {
		return 0, err
	}
	place.session = &session{ep: ep, sink: newSink(asked)}
	s.node.Handle(place.id, t.server(place.session))
	return place.id, nil
}

func (s *server) confirm(ep *core.Endpoint, _ struct{}) (pattern.Tally, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place := s.seats[ep]
	if place == nil {
		return pattern.Tally{}, errors.New("no test has begun")
	}
	return place.session.Tally, nil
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
		s.node.Handle(place.id, func(core.Message) {})
		delete(s.seats, ep)
		s.vacant = append(s.vacant, place.id)
	}()
	return place, nil
}
