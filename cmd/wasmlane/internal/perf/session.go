package perf

import (
	"context"
	"sync"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/control"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

type callHandler func(context.Context, core.Call) ([]byte, error)

// A session is the server's side of one trial.
type session struct {
	spec
	welcome
	node *core.Node
	ep   *core.Endpoint
	// ctx ends with the endpoint, or when its next trial begins.
	ctx context.Context
	end context.CancelFunc

	// A test's server half sets the handlers that it needs.
	onMessage func(core.Message)
	onCall    callHandler
	// sink is for onMessage. An endpoint's handlers run one at a time, so it needs no lock.
	sink *sink

	mu sync.Mutex
	// published holds each receiving goroutine's count at the end of the latest phase.
	published map[int]pattern.Tally
}

func newSession(node *core.Node, ep *core.Endpoint, asked spec, answer welcome) *session {
	s := &session{
		spec: asked, welcome: answer, node: node, ep: ep,
		onMessage: ignore, sink: asked.newSink(), published: map[int]pattern.Tally{},
	}
	s.ctx, s.end = context.WithCancel(context.Background())
	return s
}

func ignore(core.Message) {}

// spawn runs a receiver until the session ends. Any other failure closes the
// endpoint, so that the client does not wait for ever.
func (s *session) spawn(receive func() error) {
	go func() {
		if err := receive(); s.ctx.Err() == nil {
			control.Hangup(s.ep, err)
		}
	}()
}

func (s *session) publish(receiver int, count pattern.Tally) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.published[receiver] = count
}

// tally must be called from one of the endpoint's handlers.
func (s *session) tally() pattern.Tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	sum := s.sink.Tally
	for _, count := range s.published {
		sum.Add(count)
	}
	return sum
}
