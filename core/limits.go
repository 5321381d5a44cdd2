package core

import (
	"cmp"
	"errors"
	"math"

	"github.com/wasmlane/wasmlane/sdk"
)

// Limits bound what peers can make a node hold. Zero means the default. Sizes are in bytes.
type Limits struct {
	// Endpoints bounds the endpoints that peers open. The default is 16384.
	Endpoints int
	// Handshakes bounds the connections that have yet to prove the key. The default is 256.
	Handshakes int
	// MaxMessage is the largest message, request or reply for which the node allocates
	// a buffer. The default is 1 GiB. What goes to the user's own buffers has no such limit.
	MaxMessage int
	// Buffers bounds those buffers, all together. The default is four times MaxMessage.
	Buffers int
	// Backlog bounds what all endpoints together hold of small payloads that wait
	// for the user, beyond 256 KiB for each class of each endpoint. The default is 1 GiB.
	Backlog int
	// Replay bounds what one endpoint keeps until its peer acknowledges it. The default is 8 MiB.
	Replay int
	// Replies bounds what Message.Reply queues on one endpoint. The default is 64 MiB.
	Replies int
	// Loans bounds one endpoint's loans, each way. A peer's loans past it are copied. The default is 16 GiB.
	Loans int
	// Streams bounds the open streams that one peer has opened, and 16 times
	// as many from all peers. Each may hold 64 KiB beside Backlog. The default is 4096.
	Streams int
	// SharedMemory bounds the rings of all endpoints: 2 MiB for each, and 1/128 of it for the growth
	// of busy ones. Past it endpoints stay on TCP. The default is 8 GiB, for about 4,000 local peers.
	SharedMemory int
}

const (
	// minReplay leaves room for several acknowledgements in flight.
	minReplay = 1 << 20
	// streamPeers is how many peers can each open their fill of streams.
	streamPeers = 16
	// endless is as good as no limit, and leaves room for the sums and multiples that are made of one.
	endless = math.MaxInt >> 8
)

func (l *Limits) fillDefaults() {
	fill := func(limit *int, usual int) { *limit = min(cmp.Or(*limit, usual), endless) }
	fill(&l.Endpoints, 16384)
	fill(&l.Handshakes, 256)
	fill(&l.MaxMessage, 1<<30)
	fill(&l.Buffers, 4*l.MaxMessage)
	fill(&l.Backlog, 1<<30)
	fill(&l.Replay, 8<<20)
	fill(&l.Replies, 64<<20)
	fill(&l.Loans, 16<<30)
	fill(&l.Streams, 4096)
	fill(&l.SharedMemory, 8<<30)
}

func (l *Limits) check() error {
	return errors.Join(
		atLeast("Limits.Endpoints", l.Endpoints, 1),
		atLeast("Limits.Handshakes", l.Handshakes, 1),
		atLeast("Limits.MaxMessage", l.MaxMessage, sdk.MaxEager),
		atLeast("Limits.Loans", l.Loans, 1),
		atLeast("Limits.Streams", l.Streams, 1),
		atLeast("Limits.Buffers", l.Buffers, l.MaxMessage),
		atLeast("Limits.Backlog", l.Backlog, 1),
		atLeast("Limits.Replay", l.Replay, minReplay),
		atLeast("Limits.Replies", l.Replies, 1),
		atLeast("Limits.SharedMemory", l.SharedMemory, 1),
	)
}
