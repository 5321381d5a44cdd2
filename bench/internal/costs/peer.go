package costs

import (
	"context"
	"encoding/binary"
	"fmt"
	"runtime"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/role"
	"github.com/wasmlane/wasmlane/core"
)

// PeerRole is the role of the other process. Its argument is a policy's name.
const PeerRole = "cost-peer"

// The peer's methods.
const (
	pingMethod    = "ping"
	mallocsMethod = "mallocs"
	keyMethod     = "key"
	// echoMethod starts a goroutine that echoes the caller's messages with echoTag.
	echoMethod = "echo"
)

// countID is the peer's counter.
const countID core.HandlerID = 1

const (
	echoTag   = 1
	smallSize = 8
)

// Peer plays PeerRole.
func Peer(args []string) error {
	start := time.Now()
	node, err := core.Open(quietly())
	if err != nil {
		return err
	}
	opened := time.Since(start)
	if err := loadPolicy(context.Background(), node, args[0]); err != nil {
		return err
	}
	region, err := node.Alloc(smallSize)
	if err != nil {
		return err
	}
	answer := func(method string, reply func(*core.Endpoint) ([]byte, error)) {
		node.HandleCall(method, func(_ context.Context, call core.Call) ([]byte, error) { return reply(call.Endpoint) })
	}
	answer(pingMethod, func(*core.Endpoint) ([]byte, error) { return nil, nil })
	answer(mallocsMethod, func(*core.Endpoint) ([]byte, error) { return binary.LittleEndian.AppendUint64(nil, mallocs()), nil })
	answer(keyMethod, func(*core.Endpoint) ([]byte, error) { return region.Key(core.CanAll).MarshalBinary() })
	answer(echoMethod, func(ep *core.Endpoint) ([]byte, error) {
		go echo(ep)
		return nil, nil
	})
	serveCount(node, countID)
	serveWorkloads(node)
	address, err := node.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}
	return role.Greet(fmt.Sprint(address, " ", int64(opened)))
}

// serveCount counts one endpoint's messages to id, and answers a message to the next id with the count.
func serveCount(node *core.Node, id core.HandlerID) {
	var count uint64
	node.Handle(id, func(core.Message) { count++ })
	node.Handle(id+1, func(m core.Message) {
		_ = m.Reply(id+1, nil, binary.LittleEndian.AppendUint64(nil, count)) // The asker has a deadline.
		count = 0
	})
}

// echo lasts as long as its endpoint.
func echo(ep *core.Endpoint) {
	ctx, buffer := context.Background(), make([]byte, smallSize)
	for err := error(nil); err == nil; {
		if _, err = ep.RecvTag(ctx, echoTag, core.ExactTag, buffer); err == nil {
			err = ep.SendTag(ctx, echoTag, buffer)
		}
	}
}

func mallocs() uint64 {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return memory.Mallocs
}
