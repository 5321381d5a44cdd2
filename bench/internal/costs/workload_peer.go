package costs

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/typed"
)

type regionKeys struct{ Allocated, Registered core.Key }

// A record is the request and the reply of the typed call that is timed.
type record struct {
	Name string
	Data []byte
}

// A receiveOrder asks for a goroutine that receives a tag's or a stream's messages, and echoes them or not.
// An empty tagged message or the stream's end stops it, and is answered with their count.
type receiveOrder struct {
	Tag  uint64
	Size int
	Echo bool
}

// A floodOrder asks for messages to one of the caller's counters. The reply is how many it confirmed.
type floodOrder struct {
	Counter core.HandlerID
	Size    int
	Length  time.Duration
}

var (
	makeRegions = typed.Method[int, regionKeys]{Name: "regions"}
	takeTags    = typed.Method[receiveOrder, struct{}]{Name: "tags"}
	flood       = typed.Method[floodOrder, int]{Name: "flood"}
	takeStream  = typed.Method[receiveOrder, struct{}]{Name: "stream"}
	echoRecord  = typed.Method[record, record]{Name: "record"}
)

const (
	echoBytesMethod = "bytes"
	streamName      = "workload"
)

// serveWorkloads allocates nothing until it is asked, so that the peer's idle costs stay true.
func serveWorkloads(node *core.Node) {
	buffers := new(bufferSet)
	makeRegions.Handle(node, func(_ context.Context, _ core.Call, size int) (regionKeys, error) {
		allocated, err := node.Alloc(size)
		if err != nil {
			return regionKeys{}, err
		}
		clear(allocated.Bytes()) // This gives it pages.
		return regionKeys{allocated.Key(core.CanAll), node.Register(touched(size)).Key(core.CanAll)}, nil
	})
	takeTags.Handle(node, func(_ context.Context, call core.Call, order receiveOrder) (struct{}, error) {
		ep, buffer := call.Endpoint, buffers.of(order)
		go orHangUp(ep, func() error { return receiveTags(ep, order, buffer) })
		return struct{}{}, nil
	})
	listen := sync.OnceValues(func() (net.Listener, error) { return node.ListenStream(streamName) })
	takeStream.Handle(node, func(_ context.Context, call core.Call, order receiveOrder) (struct{}, error) {
		listener, err := listen()
		if buffer := buffers.of(order); err == nil {
			go orHangUp(call.Endpoint, func() error { return receiveStream(listener, order.Echo, buffer) })
		}
		return struct{}{}, err
	})
	flood.Handle(node, func(ctx context.Context, call core.Call, order floodOrder) (int, error) {
		return sendFor(ctx, node, call.Endpoint, order, buffers.of(receiveOrder{Size: order.Size}))
	})
	echoRecord.Handle(node, func(_ context.Context, _ core.Call, request record) (record, error) { return request, nil })
	serveCalls(node)
	serveCollectives(node)
}

// A bufferSet keeps a buffer for each order, so that only a warm-up pays for making it.
type bufferSet struct{ made sync.Map }

func (b *bufferSet) of(order receiveOrder) []byte {
	buffer, known := b.made.Load(order)
	if !known {
		buffer, _ = b.made.LoadOrStore(order, touched(order.Size))
	}
	return buffer.([]byte)
}

// orHangUp ends the endpoint if serve fails, so that the other side does not wait.
func orHangUp(ep *core.Endpoint, serve func() error) {
	if err := serve(); err != nil && ep.Err() == nil {
		log.Print("the peer: ", err)
		ep.Close()
	}
}

func receiveTags(ep *core.Endpoint, order receiveOrder, buffer []byte) error {
	for ctx, count := context.Background(), uint64(0); ; count++ {
		status, err := ep.RecvTag(ctx, order.Tag, core.ExactTag, buffer)
		if err == nil && status.Size == 0 {
			return ep.SendTag(ctx, order.Tag, binary.LittleEndian.AppendUint64(nil, count))
		}
		if err == nil && order.Echo {
			err = ep.SendTag(ctx, order.Tag, buffer[:status.Size])
		}
		if err != nil {
			return err
		}
	}
}

// receiveStream reads a buffer at a time, and at the end writes how many it filled.
func receiveStream(listener net.Listener, echo bool, buffer []byte) error {
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	for count := uint64(0); err == nil; count++ {
		if _, err = io.ReadFull(conn, buffer); errors.Is(err, io.EOF) {
			return binary.Write(conn, binary.LittleEndian, count)
		}
		if err == nil && echo {
			_, err = conn.Write(buffer)
		}
	}
	return err
}

// sendFor carries out a floodOrder.
func sendFor(ctx context.Context, node *core.Node, ep *core.Endpoint, order floodOrder, payload []byte) (int, error) {
	sent, err := keepUp(order.Length, clockEvery, func(n int) error {
		return repeat(n, func() error { return ep.Send(ctx, order.Counter, nil, payload) })
	})
	if err != nil {
		return 0, err
	}
	return sent, confirm(ctx, node, ep, order.Counter, sent)
}
