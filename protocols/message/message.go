// Package message is the protocol of active messages: a header and a payload
// that run a handler at the receiver, one at a time and in order.
//
// An eager message is handled where it lies in the lane, if nothing is ahead of
// it. Otherwise it is copied to a backlog, which its credit bounds. A large one
// is pulled into a pooled buffer while it waits its turn.
package message

import (
	"github.com/wasmlane/wasmlane/internal/budget"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// MaxHeader is the longest header.
const MaxHeader = 4 << 10

// An ID names a handler.
type ID uint16

// A Consumer runs the user's handlers.
type Consumer interface {
	// Knows reports whether there is a handler. One that is known stays so.
	Knows(id ID) bool
	// Handle and HandleBatch are called on a library goroutine, with the session
	// unlocked. Their bytes are valid until they return.
	Handle(id ID, header, payload []byte)
	HandleBatch(id ID, batch *Batch)
	// Report takes a failure that no caller is waiting for.
	Report(err error)
}

// Config is what the protocol takes from its node and the handshake.
type Config struct {
	Consumer Consumer
	// Buffers bounds the large payloads that all sessions hold for their handlers.
	Buffers *budget.Budget
	// MaxPayload is the largest payload that this side takes, and PeerMaxPayload the other.
	MaxPayload, PeerMaxPayload int
	// ReplyBytes bounds the copies of large replies.
	ReplyBytes int
}

// Protocol is one session's active messages. Its state is guarded by the session's lock.
type Protocol struct {
	config    Config
	session   *session.Session
	transfers *rendezvous.Transfers

	// busy says that a handler is running, or that a job is on its way to run one.
	busy bool
	// backlog holds frames that wait for the handler, and offers the state of those that are offers.
	backlog fifo.Frames
	offers  fifo.Queue[*offer]
	// The first pulled offers have been given buffers, of pulledBytes in all.
	pulled, pulledBytes int
	spare               []*offer
	batch               Batch
	scratch             [wire.HeaderSize]byte

	replyBytes int
	// failure is the first refusal that no Flush has reported yet.
	failure error
}

// New adds the protocol to s.
func New(s *session.Session, transfers *rendezvous.Transfers, config Config) *Protocol {
	p := &Protocol{config: config, session: s, transfers: transfers}
	s.Register(p, wire.Message, wire.MessageBatch, wire.MessageOffer, wire.MessageRejected)
	return p
}

func packArg(id ID, header []byte) uint64 { return uint64(id) | uint64(len(header))<<16 }

func unpackArg(arg uint64) (id ID, headerLength uint64) { return ID(arg), arg >> 16 }
