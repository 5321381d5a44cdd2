// Package rpc is calls to named methods: a request, a reply or an error, and a
// deadline and cancellation that reach the handler.
//
// Handlers run concurrently. One that has lately been quick runs on the polling
// goroutine, which saves waking another thread; the rest are progress.Errands.
// A call holds its credit until it is answered, which bounds the goroutines.
//
// All state is guarded by the session's lock.
package rpc

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/internal/budget"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/rma"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// The limits of a call.
const (
	MaxMethod = 255
	MaxKeys   = 64
)

// An Owner is whatever a Protocol stands for in the layer above.
type Owner interface {
	// Classify returns the class that a handler's error has at the caller.
	Classify(err error) sdk.ErrorClass
}

// A Handler answers a call. It owns request and keys, and must not panic.
type Handler func(ctx context.Context, from Owner, request []byte, keys []rma.Key) ([]byte, error)

// Methods holds one node's handlers. The zero value is empty.
type Methods struct {
	mu     sync.RWMutex
	byName map[string]*method
}

type method struct {
	handler Handler
	// quickRuns counts the latest runs that were quick, up to inlineAfter.
	quickRuns atomic.Int32
}

// Set sets the handler for a method.
func (m *Methods) Set(name string, handler Handler) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName == nil {
		m.byName = map[string]*method{}
	}
	m.byName[name] = &method{handler: handler}
}

func (m *Methods) find(name []byte) *method {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.byName[string(name)]
}

// Config is what the protocol takes from its node.
type Config struct {
	Owner   Owner
	Methods *Methods
	// MaxPayload is the largest request or reply that this side takes. Buffers
	// bounds the large requests that all sessions hold.
	MaxPayload int
	Buffers    *budget.Budget
}

// Protocol is one session's calls, both ways.
type Protocol struct {
	client
	server server
}

// New adds the protocol to s.
func New(s *session.Session, transfers *rendezvous.Transfers, config Config) *Protocol {
	p := &Protocol{
		client: client{session: s, transfers: transfers, maxReply: config.MaxPayload, calls: map[uint64]*call{}},
		server: server{session: s, transfers: transfers, config: config, running: map[uint64]*run{}},
	}
	s.Register(&p.client, wire.Reply, wire.ReplyOffer, wire.ReplyError)
	s.Register(&p.server, wire.Call, wire.CallOffer, wire.CallCancel)
	return p
}

// A RemoteError is the error that a handler returned.
type RemoteError struct {
	Class sdk.ErrorClass
	Text  string
	cause error
}

func (e *RemoteError) Error() string { return e.Text }

// Unwrap returns the well-known error, if any, that the handler's error matched.
func (e *RemoteError) Unwrap() error { return e.cause }
