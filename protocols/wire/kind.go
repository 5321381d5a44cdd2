package wire

// A Kind says what a frame is. The values are part of the wire format.
type Kind uint8

// Unsequenced frames may be lost with a lane, or overtake each other.
const (
	// Ping asks for a Pong with the same arg on the same lane.
	Ping Kind = iota + 1
	Pong
	// Status acknowledges the frames before its position. Its body is each
	// class's credit limit. All only grow, so any later Status replaces it.
	Status
	// Goodbye ends the session. Its position is as in Status, and its body says what went wrong, if anything.
	Goodbye
	// Chunk is the bytes of transfer arg that start at its position.
	Chunk
)

// Sequenced frames arrive exactly once and in order.
const (
	// LaneDown says that the sender has closed lane arg.
	LaneDown Kind = iota + FirstSequenced
	// Flush asks for a Flushed with the same arg.
	Flush
	Flushed

	// Pull asks for a range (offset, length) of transfer arg.
	Pull
	// Done ends transfer arg from its receiver, with a Verdict.
	Done
	// Abort ends transfer arg from its sender.
	Abort

	// Message is a header and a payload. Its arg is handler | header length << 16.
	Message
	// MessageBatch is messages for handler arg, each after 32 bits of payload length << 16 | header length.
	MessageBatch
	// MessageOffer is a Descriptor and a header, with arg as in Message.
	MessageOffer
	// MessageRejected says that an eager message named handler arg, which is unknown.
	MessageRejected

	// Kinds is one more than the last kind.
	Kinds
)

// FirstSequenced is the lowest kind that takes a sequence number.
const FirstSequenced Kind = 8

// A Class is a pool of credit. A class that its receiver does not drain stalls no other.
type Class uint8

const (
	// Control frames need no credit: each answers one that took some, or holds nothing at its receiver.
	Control Class = iota
	// Requests are answered at once by the library.
	Requests
	// Messages wait for their handlers.
	Messages

	// Classes is one more than the last class.
	Classes
)

// InitialCredit is each class's limit before any Status.
const InitialCredit = 256 << 10

// A Trait is what the session needs to know of a kind.
type Trait struct {
	Class Class
	// Eager is set if the body is one payload of the user's.
	Eager bool
	// Answer is set for a control frame that carries a user's data all the same.
	Answer bool
	// Overhead is the credit that a frame takes beyond its body: the state
	// that its receiver keeps for it, and the reply that it may cause.
	Overhead uint32
}

// Traits is indexed by Kind.
var Traits = [256]Trait{
	Flush:        {Class: Requests, Overhead: 32},
	Message:      {Class: Messages, Overhead: 24, Eager: true},
	MessageBatch: {Class: Messages, Overhead: 24},
	MessageOffer: {Class: Messages, Overhead: 512},
}

// Cost returns the credit that a frame of this kind takes.
func (k Kind) Cost(bodyLength int) uint64 { return uint64(Traits[k].Overhead) + uint64(bodyLength) }
