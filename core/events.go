package core

import (
	"context"
	"maps"
	"sync"
	"time"
)

// An Event is a change in a node.
type Event struct {
	Time time.Time
	Kind EventKind
	// Endpoint and Lane are set where the event concerns one.
	Endpoint *Endpoint
	Lane     string
	// Text is the plan's reason for EventPlan, and a policy's name for EventPolicy,
	// EventCandidate and EventRollback.
	Text string
	// Err is set for EventClosed, EventLaneDown and EventError, and says why for EventRollback.
	Err error
	// Missed counts the events just before this one that the reader was too slow for.
	Missed uint64
}

// An EventKind says what happened.
type EventKind string

// The kinds of event. For EventPlan, Lane is the new ordered lane. EventPolicy tells
// of each new policy in force, also after the EventRollback of the one before.
const (
	EventOpened    EventKind = "opened"
	EventClosed    EventKind = "closed"
	EventLaneUp    EventKind = "lane-up"
	EventLaneDown  EventKind = "lane-down"
	EventPlan      EventKind = "plan"
	EventPolicy    EventKind = "policy"
	EventCandidate EventKind = "candidate"
	EventRollback  EventKind = "rollback"
	EventError     EventKind = "error"
)

const eventBuffer = 1024

// Events returns the node's events from now on. The channel is closed when ctx
// ends or the node closes. A slow reader misses events, and never slows the node.
func (n *Node) Events(ctx context.Context) <-chan Event { return n.events.subscribe(ctx) }

type eventHub struct {
	mu          sync.Mutex
	closed      bool
	subscribers map[*subscriber]struct{}
	published   map[EventKind]uint64
}

type subscriber struct {
	events  chan Event
	missed  uint64
	unwatch func() bool
}

func (h *eventHub) subscribe(ctx context.Context) <-chan Event {
	s := &subscriber{events: make(chan Event, eventBuffer)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		close(s.events)
		return s.events
	}
	if h.subscribers == nil {
		h.subscribers = map[*subscriber]struct{}{}
	}
	h.subscribers[s] = struct{}{}
	s.unwatch = context.AfterFunc(ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.dropLocked(s)
	})
	return s.events
}

func (h *eventHub) dropLocked(s *subscriber) {
	if _, ok := h.subscribers[s]; ok {
		delete(h.subscribers, s)
		s.unwatch()
		close(s.events)
	}
}

func (h *eventHub) publish(event Event) {
	event.Time = time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.published == nil {
		h.published = map[EventKind]uint64{}
	}
	h.published[event.Kind]++
	for s := range h.subscribers {
		event.Missed = s.missed
		select {
		case s.events <- event:
			s.missed = 0
		default:
			s.missed++
		}
	}
}

// counts returns how many events of each kind there have been.
func (h *eventHub) counts() map[EventKind]uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.published)
}

func (h *eventHub) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for s := range h.subscribers {
		h.dropLocked(s)
	}
}
