package core_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// connect opens two nodes, which would as a rule be in two processes, and dials one from the other.
func connect(ctx context.Context) (server, client *core.Node, ep *core.Endpoint) {
	// With the zero Config, one user's processes on a host share a key by themselves.
	config := core.Config{Key: make([]byte, core.KeySize)}
	rand.Read(config.Key)
	server, err := core.Open(config)
	orExit(err)
	addr, err := server.Listen("127.0.0.1:0")
	orExit(err)
	client, err = core.Open(config)
	orExit(err)
	ep, err = client.Dial(ctx, addr)
	orExit(err)
	return server, client, ep
}

func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A message runs a handler at the peer, which can answer with another.
func Example() {
	ctx := context.Background()
	server, client, ep := connect(ctx)
	defer server.Close()
	defer client.Close()

	const greet, answer core.HandlerID = 1, 2
	server.Handle(greet, func(m core.Message) {
		orExit(m.Reply(answer, nil, fmt.Appendf(nil, "hello, %s", m.Payload)))
	})
	answers := make(chan string, 1)
	client.Handle(answer, func(m core.Message) {
		answers <- string(m.Payload) // A copy: the payload is valid only until the handler returns.
	})

	orExit(ep.Send(ctx, greet, nil, []byte("world")))
	fmt.Println(<-answers)
	// Output: hello, world
}

// A receive picks its message by tag, whatever the order of arrival.
func ExampleEndpoint_SendTag() {
	ctx := context.Background()
	server, client, ep := connect(ctx)
	defer server.Close()
	defer client.Close()

	orExit(ep.SendTag(ctx, 1, []byte("first")))
	orExit(ep.SendTag(ctx, 2, []byte("second")))

	buffer := make([]byte, 64)
	status, err := server.RecvTag(ctx, 2, core.ExactTag, buffer)
	orExit(err)
	fmt.Printf("%d: %s\n", status.Tag, buffer[:status.Size])
	status, err = server.RecvTag(ctx, 0, core.AnyTag, buffer)
	orExit(err)
	fmt.Printf("%d: %s\n", status.Tag, buffer[:status.Size])
	// Output:
	// 2: second
	// 1: first
}

// The owner of a region hands out a key, and then runs no code for its peers' accesses.
func ExampleNode_Register() {
	ctx := context.Background()
	server, client, ep := connect(ctx)
	defer server.Close()
	defer client.Close()

	region := server.Register([]byte("hello, world"))
	defer region.Close()
	server.HandleCall("key", func(context.Context, core.Call) ([]byte, error) {
		return region.Key(core.CanRead | core.CanWrite).MarshalBinary()
	})

	reply, err := ep.Call(ctx, "key", nil)
	orExit(err)
	var key core.Key
	orExit(key.UnmarshalBinary(reply))
	orExit(ep.Put(ctx, key, 7, []byte("there")))
	text := make([]byte, key.Size())
	orExit(ep.Get(ctx, key, 0, text))
	fmt.Printf("%s\n", text)
	// Output: hello, there
}

func ExampleEndpoint_Atomic64() {
	ctx := context.Background()
	server, client, ep := connect(ctx)
	defer server.Close()
	defer client.Close()

	counter, err := server.Alloc(8)
	orExit(err)
	defer counter.Close()
	key := counter.Key(core.CanAll)

	for range 3 {
		before, err := ep.Atomic64(ctx, key, 0, core.AtomicAdd, 10)
		orExit(err)
		fmt.Println(before)
	}
	// Output:
	// 0
	// 10
	// 20
}

// The request is small, and the handler pulls as much of the bulk data as it wants.
func ExampleEndpoint_Call() {
	ctx := context.Background()
	server, client, ep := connect(ctx)
	defer server.Close()
	defer client.Close()

	server.HandleCall("sniff", func(ctx context.Context, call core.Call) ([]byte, error) {
		if len(call.Bulk) != 1 {
			return nil, errors.New("sniff takes one buffer")
		}
		magic := make([]byte, 4)
		if err := call.Bulk[0].Pull(ctx, 0, magic); err != nil {
			return nil, err
		}
		return fmt.Appendf(nil, "%s has %d bytes and begins with %s", call.Request, call.Bulk[0].Size(), magic), nil
	})

	file := make([]byte, 1<<20)
	copy(file, "%PDF")
	reply, err := ep.Call(ctx, "sniff", []byte("report"), core.Pullable(file))
	orExit(err)
	fmt.Printf("%s\n", reply)
	// Output: report has 1048576 bytes and begins with %PDF
}

// On shared memory the handler reads the sender's own buffer.
func ExampleEndpoint_Lend() {
	ctx := context.Background()
	server, client, ep := connect(ctx)
	defer server.Close()
	defer client.Close()

	seen := make(chan string, 1)
	server.Handle(1, func(m core.Message) { seen <- string(m.Payload) })

	loan, err := ep.NewLoan(1 << 20)
	orExit(err)
	length := copy(loan.Bytes(), "written in place")
	orExit(ep.Lend(ctx, 1, nil, loan, length))
	orExit(loan.Release())
	fmt.Println(<-seen)
	// Output: written in place
}

// A window keeps several operations in flight. Their buffers are free after Wait.
func ExampleEndpoint_Window() {
	ctx := context.Background()
	server, client, ep := connect(ctx)
	defer server.Close()
	defer client.Close()

	region := server.Register(make([]byte, 9))
	defer region.Close()
	key := region.Key(core.CanRead | core.CanWrite)

	window := ep.Window(32)
	for i, piece := range []string{"abc", "def", "ghi"} {
		orExit(window.Put(ctx, key, 3*i, []byte(piece)))
	}
	orExit(window.Wait(ctx))

	whole := make([]byte, 9)
	orExit(ep.Get(ctx, key, 0, whole))
	fmt.Printf("%s\n", whole)
	// Output: abcdefghi
}

// A stream is a net.Conn, and its listener a net.Listener.
func ExampleEndpoint_OpenStream() {
	ctx := context.Background()
	server, client, ep := connect(ctx)
	defer server.Close()
	defer client.Close()

	listener, err := server.ListenStream("greeting")
	orExit(err)
	go func() {
		conn, err := listener.Accept()
		orExit(err)
		defer conn.Close()
		fmt.Fprint(conn, "hello, stream")
	}()

	conn, err := ep.OpenStream(ctx, "greeting")
	orExit(err)
	defer conn.Close()
	text, err := io.ReadAll(conn)
	orExit(err)
	fmt.Printf("%s\n", text)
	// Output: hello, stream
}

// LoadPolicy returns when every endpoint has its new plan.
func ExampleNode_LoadPolicy() {
	ctx := context.Background()
	server, client, ep := connect(ctx)
	defer server.Close()
	defer client.Close()

	wasm, err := stock.Wasm(stock.PreferTCP)
	orExit(err)
	orExit(client.LoadPolicy(ctx, wasm))
	fmt.Println(client.Snapshot().Policy.Name, "sends on", ep.Snapshot().Plan.Ordered)
	// Output: prefer-tcp sends on tcp/lo
}

// An error matches its cause, and has a class that says whether to try again.
func ExampleClassOf() {
	ctx := context.Background()
	server, client, ep := connect(ctx)
	defer server.Close()
	defer client.Close()

	server.HandleCall("busy", func(context.Context, core.Call) ([]byte, error) {
		return nil, core.WithClass(core.Temporary, errors.New("come back later"))
	})

	_, err := ep.Call(ctx, "busy", nil)
	fmt.Println(core.ClassOf(err))
	_, err = ep.Call(ctx, "absent", nil)
	fmt.Println(core.ClassOf(err), errors.Is(err, core.ErrUnknownMethod))
	// Output:
	// temporary
	// permanent true
}
