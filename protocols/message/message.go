// Package message is the protocol of active messages: a header and a payload
// that run a handler at the receiver, one at a time and in order.
//
// An eager message is handled where it lies in the lane, if nothing is ahead of
// it. Otherwise it is copied to a backlog, which its credit bounds. A large one
// is pulled into a pooled buffer while it waits its turn.
package message

import (
	"sync/atomic"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/budget"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
	"github.com/wasmlane/wasmlane/protocols/loan"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// MaxHeader is the longest header.
const MaxHeader = 4 << 10

// An ID names a handler.
type ID uint16

// A Form is how a handler takes large payloads.
type Form uint8

const (
	// Unknown means that there is no handler.
	Unknown Form = iota
	// Whole handlers get them in a buffer of the library's.
	Whole
	// Placed handlers say where they go.
	Placed
)

// A Consumer runs the user's handlers.
type Consumer interface {
	// Form says what kind of handler there is. One that is known stays so.
	Form(id ID) Form
	// The Handle methods are called on a library goroutine, with the session
	// unlocked. Their arguments are valid until they return. HandleIncoming is only
	// for handlers that have been Placed.
	HandleIncoming(id ID, header []byte, payload *Incoming)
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
	// MaxPayload is the largest payload for which this side finds a buffer.
	MaxPayload int
	// ReplyBytes bounds the copies of large replies.
	ReplyBytes int
}

// Protocol is one session's active messages. Its state is guarded by the session's lock.
type Protocol struct {
	config    Config
	session   *session.Session
	transfers *rendezvous.Transfers
	loans     *loan.Pool

	// lastKnown is one more than an id that is known to have a handler.
	lastKnown int
	// busy says that a handler is running, or that a job is on its way to run one.
	busy bool
	// broken says that the session ended before a payload had come. The messages
	// behind it are not handled either, so that the handler sees no gap.
	broken bool
	// backlog holds frames that wait for the handler, and offers the state of those that are offers.
	backlog fifo.Frames
	offers  fifo.Queue[*offer]
	// The first pulled offers have been given buffers, of pulledBytes in all.
	pulled, pulledBytes int
	spare               []*offer
	// The rest is scratch space for the one handler that runs.
	run     session.Run
	batch   Batch
	one     [1]hostfabric.Arrival
	scratch [wire.HeaderSize]byte

	replyBytes int
	// copiesAhead counts the large replies that are to be copied without another look at the peer.
	copiesAhead int
	// replyMisses counts the looks in a row at which the peer did not keep up.
	replyMisses atomic.Uint32
	// failure is the first refusal that no Flush has reported yet.
	failure error
}

// New adds the protocol to s.
func New(s *session.Session, transfers *rendezvous.Transfers, loans *loan.Pool, config Config) *Protocol {
	p := &Protocol{config: config, session: s, transfers: transfers, loans: loans}
	s.Register(p, wire.Message, wire.MessageBatch, wire.MessageOffer, wire.MessageLoan, wire.MessageRejected)
	return p
}

func packArg(id ID, header []byte) uint64 { return uint64(id) | uint64(len(header))<<16 }

func unpackArg(arg uint64) (id ID, headerLength uint64) { return ID(arg), arg >> 16 }
