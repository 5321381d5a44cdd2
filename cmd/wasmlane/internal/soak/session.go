package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/typed"
)

// A greeting is what each side of a session tells the other.
type greeting struct {
	Victim bool
	// Source is random, and makes this side's payloads differ from any other's.
	Source int
	Keys   [regionKinds]core.Key
}

var (
	// greet introduces a client, and then start sets the server's workloads going.
	greet = typed.Method[greeting, greeting]{Name: "greet"}
	start = typed.Method[nothing, nothing]{Name: "start"}
	// tally returns how many operations of a workload have arrived.
	tally = typed.Method[workload, uint64]{Name: "tally"}
)

// A session is one side's traffic on one endpoint.
type session struct {
	*peer
	ep           *core.Endpoint
	mine, theirs greeting
	// arrived is, for each workload, the number that its next operation must have.
	arrived [workloadCount]atomic.Uint64

	// memory keeps the regions mapped while a handler reads them.
	memory  sync.Mutex
	regions [regionKinds]*core.Region
	closed  bool
}

func (p *peer) newSession(ep *core.Endpoint) (*session, error) {
	allocated, err := p.node.Alloc(regionSize)
	if err != nil {
		return nil, err
	}
	s := &session{peer: p, ep: ep, mine: greeting{Victim: p.role.Victim, Source: rand.IntN(1 << 12)}}
	s.regions = [...]*core.Region{allocated, p.node.Register(make([]byte, regionSize))}
	for i, region := range s.regions {
		s.mine.Keys[i] = region.Key(core.CanAll)
	}
	return s, nil
}

// connect is the client's side of the introduction.
func (p *peer) connect(ctx context.Context, address string) error {
	ep, err := p.node.Dial(context.WithoutCancel(ctx), address) // With no deadline it soon gives up on a dead server.
	if err != nil {
		return err
	}
	s, err := p.newSession(ep)
	if err != nil {
		return err
	}
	if s.theirs, err = greet.Call(ctx, ep, s.mine); err != nil {
		return err
	}
	s.attend()
	s.drive()
	_, err = start.Call(ctx, ep, nothing{})
	return err
}

// welcome is the server's side.
func (p *peer) welcome() {
	greet.Handle(p.node, func(_ context.Context, call core.Call, theirs greeting) (greeting, error) {
		s, err := p.newSession(call.Endpoint)
		if err != nil {
			return greeting{}, err
		}
		s.theirs = theirs
		s.attend()
		return s.mine, nil
	})
	start.Handle(p.node, func(_ context.Context, call core.Call, _ nothing) (nothing, error) {
		s, err := p.session(call.Endpoint)
		if err == nil {
			s.drive()
		}
		return nothing{}, err
	})
}

// attend receives the other side's traffic, and frees the session when the endpoint ends.
func (s *session) attend() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[s.ep] = s
	go func() { s.judge(s.receiveTags()) }()
	go func() {
		<-s.ep.Done()
		s.judge(s.ep.Err())
		s.mu.Lock()
		delete(s.sessions, s.ep)
		s.mu.Unlock()

		s.memory.Lock()
		defer s.memory.Unlock()
		s.closed = true
		for _, region := range s.regions {
			s.judge(region.Close())
		}
		s.victimsLost.Add(1)
	}()
}

// judge fails the run for any error but the news of a victim's death.
func (s *session) judge(err error) {
	expected := errors.Is(err, core.ErrPeerLost) && (s.theirs.Victim || s.dismissed.Load())
	if err != nil && !expected {
		s.fail(fmt.Errorf("with %s: %w", s.ep.Peer().Name, err))
	}
}

// drive runs every workload, round after round, until the endpoint ends.
func (s *session) drive() {
	for w := range workloadCount {
		go func() {
			d := &driver{session: s, workload: w}
			for {
				if err := d.round(); err != nil {
					s.judge(fmt.Errorf("%v %d: %w", w, d.next, err))
					return
				}
				time.Sleep(rand.N(20 * time.Millisecond)) // So that lanes also fall idle and wake.
			}
		}()
	}
}
