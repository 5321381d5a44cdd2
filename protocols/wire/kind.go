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
	// Stripe is a Chunk that asks for a StripesLanded, whose arg counts those that its lane has brought.
	Stripe
	StripesLanded
)

// Sequenced frames arrive exactly once and in order.
const (
	// LaneDown says that the sender has closed lane arg.
	LaneDown Kind = iota + FirstSequenced
	// Flush asks for a Flushed with the same arg.
	Flush
	Flushed

	// Pull asks for a range (offset, length) of transfer arg. A third word, if 1, rules out pinned chunks.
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
	// MessageLoan is a MessageOffer with a shared buffer's id and size before the header.
	MessageLoan
	// LoanReturned says that the handler is done with buffer arg.
	LoanReturned
	// LoanRetired says that buffer arg will not be lent again.
	LoanRetired

	// Tag is a payload with tag arg, and TagOffer a Descriptor of one.
	Tag
	TagOffer

	// Put is a key's token, an offset and the data, for request arg.
	Put
	// PutOffer is a Descriptor, a token and an offset.
	PutOffer
	// Get is a token, an offset and a length. GetLarge asks for the answer by rendezvous.
	Get
	GetLarge
	// Atomic is a token, an offset, width << 8 | operation, an operand and a comparand.
	Atomic
	// MapRegion is a token. It asks for the region's memory.
	MapRegion
	// Result answers request arg with a Verdict and up to three values.
	Result
	// GetData answers a Get with the bytes, and GetOffer a GetLarge with a Descriptor.
	GetData
	GetOffer

	// StreamOpen names the listener for stream arg, and StreamOpened answers with a Verdict.
	StreamOpen
	StreamOpened
	// StreamData is bytes of stream arg, within the limit of the last StreamCredit.
	StreamData
	StreamCredit
	// StreamEnd says that no more will be written, and StreamClose that no more will be read either.
	StreamEnd
	StreamClose

	// Call is call arg: a timeout in nanoseconds, keys << 16 | method length, the keys, the
	// method and the request. In CallOffer a Descriptor stands for the request.
	Call
	CallOffer
	// CallCancel says that nobody waits for call arg any more.
	CallCancel
	// Reply is the answer to call arg, and ReplyOffer a Descriptor of it.
	Reply
	ReplyOffer
	// ReplyError is an error class, a Verdict and a text.
	ReplyError

	// Expose is a token and a lane's id. It asks for the region's place on that lane.
	Expose

	// Kinds is one more than the last sequenced kind.
	Kinds
)

// PinnedChunk is a Stripe that brings, in place of its bytes, their length and the
// address and key by which the receiver's card can read them.
const PinnedChunk Kind = 255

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
	// Tags wait for a receive.
	Tags
	// TagOffers are a class apart, so that they flow when the payloads cannot.
	TagOffers
	// Calls hold their credit until their handlers have answered.
	Calls

	// Classes is one more than the last class.
	Classes
)

// InitialCredit is each class's limit before any Status.
const InitialCredit = 256 << 10

// MaxInlineGet is the most that a Get asks for.
const MaxInlineGet = 8 << 10

// A Trait is what the session needs to know of a kind.
type Trait struct {
	Class Class
	// Data is set if losing the frame would lose something of a user's.
	Data bool
	// Answer is set if a caller at the peer may be waiting for it, though it is not Data.
	Answer bool
	// Trip is set if it is a request that is answered at once, or a call or its reply.
	Trip bool
	// Payloads is 1 if the body is one payload of a user's, for the histogram of sizes.
	Payloads uint8
	// Overhead is the credit that a frame takes beyond its body: the state
	// that its receiver keeps for it, and the reply that it may cause.
	Overhead uint32
}

// Traits is indexed by Kind.
var Traits = [256]Trait{
	Flush:        {Class: Requests, Overhead: 32},
	Message:      {Class: Messages, Data: true, Overhead: 24, Payloads: 1},
	MessageBatch: {Class: Messages, Data: true, Overhead: 24},
	MessageOffer: {Class: Messages, Data: true, Overhead: 512},
	MessageLoan:  {Class: Messages, Data: true, Overhead: 512},
	Tag:          {Class: Tags, Data: true, Overhead: 256, Payloads: 1},
	TagOffer:     {Class: TagOffers, Data: true, Overhead: 256},
	Put:          {Class: Requests, Data: true, Trip: true, Overhead: 64, Payloads: 1},
	PutOffer:     {Class: Requests, Data: true, Overhead: 512},
	Get:          {Class: Requests, Data: true, Trip: true, Overhead: 64 + MaxInlineGet},
	GetLarge:     {Class: Requests, Data: true, Overhead: 512},
	Atomic:       {Class: Requests, Data: true, Trip: true, Overhead: 64},
	MapRegion:    {Class: Requests, Data: true, Overhead: 4096},
	Expose:       {Class: Requests, Overhead: 4096},
	Result:       {Answer: true},
	Pull:         {Answer: true},
	Done:         {Answer: true},
	GetData:      {Data: true, Payloads: 1},
	StreamOpen:   {Class: Requests, Data: true, Overhead: 64},
	StreamData:   {Data: true, Payloads: 1},
	StreamEnd:    {Data: true},
	Call:         {Class: Calls, Data: true, Trip: true, Overhead: 2048, Payloads: 1},
	CallOffer:    {Class: Calls, Data: true, Overhead: 2048},
	Reply:        {Data: true, Trip: true, Payloads: 1},
	ReplyError:   {Data: true, Trip: true},
}

// Cost returns the credit that a frame of this kind takes.
func (k Kind) Cost(bodyLength int) uint64 { return uint64(Traits[k].Overhead) + uint64(bodyLength) }
