package sdk

import "math"

// A Plan says how one side of an endpoint sends.
type Plan struct {
	// Ordered names the lane that carries eager messages and control traffic.
	Ordered string `json:"ordered"`
	// Rules are tried in order and the first match wins. Where none matches,
	// payloads up to the ordered lane's EagerHint go eagerly and larger ones by
	// rendezvous on the ordered lane.
	Rules []Rule `json:"rules"`
	// Reason tells an operator why this plan was chosen.
	Reason string `json:"reason"`
}

// A Rule picks the protocol and lanes for payloads of at most UpTo bytes.
type Rule struct {
	Op       Op       `json:"op"`
	UpTo     uint64   `json:"up_to"`
	Protocol Protocol `json:"protocol"`
	// Bulk lists the lanes that share a rendezvous payload. Empty means the
	// ordered lane. An eager rule has none.
	Bulk []Share `json:"bulk"`
}

// A Share gives a lane its part of a bulk transfer, in proportion to Weight.
type Share struct {
	Lane   string `json:"lane"`
	Weight uint32 `json:"weight"`
}

const (
	// AnySize as a rule's UpTo matches every payload.
	AnySize = math.MaxUint64
	// MaxEager is the largest payload that any lane sends eagerly.
	MaxEager = 64 << 10
)

// An Op is a kind of operation that a rule can single out.
type Op uint8

// The operations. OpAny matches all of them.
const (
	OpAny Op = iota
	OpMessage
	OpTag
	OpPut
	OpGet
	OpCall
)

// A Protocol is a way to move a payload.
type Protocol uint8

const (
	// Eager copies the payload into the ordered lane at once.
	Eager Protocol = iota + 1
	// Rendezvous announces the payload, and streams it from the caller's buffer
	// when the receiver has a place for it.
	Rendezvous
)
