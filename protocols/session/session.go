// Package session turns lanes that come and go into one reliable, ordered
// stream of frames each way, with credit per class. The other protocols are
// written against it and never see a lane.
//
// Every sequenced frame carries its number. The sender uses one ordered lane at
// a time and keeps each frame until it is acknowledged. When it changes lane,
// by plan or after a failure, it sends again all that may not have arrived. So
// no lane ever runs ahead of the receiver, which only has to drop duplicates.
//
// Lock order: Session.mu, then sender.mu. Session.mu guards the receive side
// and the state of every protocol; sender.mu alone serves an eager send.
// Nothing that a peer sends is trusted: a violation ends this session only.
package session

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/budget"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// Config is what a session takes from its node.
type Config struct {
	Engine *progress.Engine
	// Credit bounds how far the windows of all sessions together grow past their initial size.
	Credit *budget.Budget
	// Replay bounds the bytes kept for replay, and Queue those that Enqueue may hold.
	Replay, Queue int
	// LaneTimeout is how long a lane may ignore a probe. Expiry is how long the
	// session lasts without a lane.
	LaneTimeout, Expiry time.Duration
	// Cover returns data's place for this side's moves, if it lies in memory that is
	// kept pinned. It does not block, and leaves slow work to aside.
	Cover func(pinner hostfabric.Pinner, data []byte, access hostfabric.Access, aside func(func())) (hostfabric.Place, bool)
}

// A Protocol gives meaning to some kinds of frame. The session is locked during both calls.
type Protocol interface {
	// Receive takes the next sequenced frame. body is valid until it returns, and
	// the peer may be able to rewrite it. The protocol must Release the frame's
	// credit, now or later. An error ends the session.
	Receive(kind wire.Kind, arg uint64, body []byte) error
	// End fails whatever still waits for the peer.
	End(cause error)
}

// A Session is one side of an endpoint. Its methods are safe from any
// goroutine; those whose names end in Locked need Lock, or run within a
// Protocol's or Job's method.
type Session struct {
	config Config
	task   *progress.Task
	plan   atomic.Pointer[plan]
	done   chan struct{}
	// heard is set when data arrives and cleared when data or an answer is sent. From it each
	// side tells a conversation, which needs low latency, from a stream.
	heard atomic.Bool
	// briefJobNext says that the latest job to start had a brief one behind it.
	briefJobNext atomic.Bool
	waits        waits
	otherSizes   [len(histogram{})]atomic.Uint64

	// wanted counts those who wait for mu. Pollers stand back for them.
	wanted    atomic.Int32
	mu        sync.Mutex
	cause     error   // why the session ended
	closing   bool    // Close has said goodbye
	lanes     []*Lane // changed under both locks
	protocols []Protocol
	byKind    [wire.Kinds]Protocol
	bulk      Bulk
	rx        receiver
	health    health
	flushes   flushes

	_  [64]byte // A sender and a poller run on different cores.
	tx sender
}

// New returns a session without lanes. Register its protocols before Attach.
func New(config Config) *Session {
	s := &Session{config: config, done: make(chan struct{})}
	s.task = config.Engine.NewTask((*source)(s))
	s.plan.Store(&plan{})
	s.tx.stalled = true
	for class := range wire.Classes {
		s.tx.credit[class].limit = wire.InitialCredit
		s.rx.credit[class] = window{size: wire.InitialCredit, limit: wire.InitialCredit}
	}
	s.tx.credit[wire.Control].limit, s.rx.credit[wire.Control].calmUpTo = unlimited, unlimited
	s.Register((*control)(s), wire.LaneDown, wire.Flush, wire.Flushed)
	return s
}

// Register makes p the receiver of some kinds of frame.
func (s *Session) Register(p Protocol, kinds ...wire.Kind) {
	s.protocols = append(s.protocols, p)
	for _, kind := range kinds {
		s.byKind[kind] = p
	}
}

// Task returns the task that polls this session.
func (s *Session) Task() *progress.Task { return s.task }

// Lock takes the lock that guards the protocols' state.
func (s *Session) Lock() {
	if !s.mu.TryLock() {
		s.wanted.Add(1)
		s.mu.Lock()
		s.wanted.Add(-1)
	}
	s.rx.pass = pass{}
}

// Unlock undoes Lock.
func (s *Session) Unlock() { s.mu.Unlock() }

// Soon runs f with the session locked, on a goroutine of its own. Any lock may be held.
func (s *Session) Soon(f func()) {
	s.config.Engine.Go(func() {
		s.Lock()
		defer s.Unlock()
		f()
	})
}

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.done }

// Err returns why the session ended, or nil.
func (s *Session) Err() error {
	select {
	case <-s.done:
		return s.cause
	default:
		return nil
	}
}
