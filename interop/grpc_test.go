//go:build linux

package interop

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// echo is gRPC's own test service, and answers each payload with itself.
type echo struct {
	pb.UnimplementedTestServiceServer
}

func (echo) UnaryCall(_ context.Context, request *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: request.Payload}, nil
}

func (echo) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.Send(&pb.StreamingOutputCallResponse{Payload: request.Payload}); err != nil {
			return err
		}
	}
}

var sizes = []int{0, 1, 100, 5000, 70_000, 1 << 20}

func payload(i int) *pb.Payload {
	body := make([]byte, sizes[i%len(sizes)])
	rand.Read(body)
	return &pb.Payload{Body: body}
}

// traffic makes calls until it is stopped, and counts the echoes that it has checked.
type traffic struct {
	service         pb.TestServiceClient
	stopped         atomic.Bool
	unary, streamed atomic.Int64
}

func (tr *traffic) callUnary(ctx context.Context) error {
	for i := 0; !tr.stopped.Load(); i++ {
		sent := payload(i)
		reply, err := tr.service.UnaryCall(ctx, &pb.SimpleRequest{Payload: sent})
		if err != nil {
			return err
		} else if !bytes.Equal(reply.Payload.GetBody(), sent.Body) {
			return fmt.Errorf("unary call %d came back changed", i)
		}
		tr.unary.Add(1)
	}
	return nil
}

// callStreaming makes one call that lasts throughout, with several messages in flight.
func (tr *traffic) callStreaming(ctx context.Context) error {
	stream, err := tr.service.FullDuplexCall(ctx)
	if err != nil {
		return err
	}
	inFlight := make(chan *pb.Payload, len(sizes))
	go func() {
		defer close(inFlight)
		for i := 0; !tr.stopped.Load(); i++ {
			sent := payload(i)
			select {
			case inFlight <- sent:
			case <-ctx.Done():
				return
			}
			if stream.Send(&pb.StreamingOutputCallRequest{Payload: sent}) != nil {
				return // Recv gives the reason.
			}
		}
	}()
	for sent := range inFlight {
		reply, err := stream.Recv()
		if err != nil {
			return err
		} else if !bytes.Equal(reply.Payload.GetBody(), sent.Body) {
			return fmt.Errorf("streamed message %d came back changed", tr.streamed.Load())
		}
		tr.streamed.Add(1)
	}
	if err := stream.CloseSend(); err != nil {
		return err
	}
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the stream did not end after its last echo"), err)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *core.Node {
	node, err := core.Open(core.Config{Key: bytes.Repeat([]byte{0x5a}, core.KeySize)})
	must(t, err)
	t.Cleanup(func() { node.Close() })
	return node
}

// carried returns the bytes that an endpoint's lanes of one kind have sent and received.
func carried(ep *core.Endpoint, kind string) (sent, received uint64) {
	for _, lane := range ep.Snapshot().Lanes {
		if lane.Kind == kind {
			sent, received = sent+lane.BytesSent, received+lane.BytesReceived
		}
	}
	return sent, received
}

func TestGRPCThroughLaneChanges(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	serverNode, clientNode := open(t), open(t)

	listener, err := serverNode.ListenStream("grpc")
	must(t, err)
	server := grpc.NewServer()
	pb.RegisterTestServiceServer(server, echo{})
	go func() { _ = server.Serve(listener) }() // If it fails, so do the calls.
	defer server.Stop()
	addr, err := serverNode.Listen("127.0.0.1:0")
	must(t, err)

	ep, err := clientNode.Dial(ctx, addr)
	must(t, err)
	var dials atomic.Int64
	conn, err := grpc.NewClient("passthrough:///grpc",
		grpc.WithTransportCredentials(insecure.NewCredentials()), // The endpoint has authenticated both sides.
		grpc.WithContextDialer(func(ctx context.Context, name string) (net.Conn, error) {
			dials.Add(1)
			return ep.OpenStream(ctx, name)
		}))
	must(t, err)
	defer conn.Close()

	tr := &traffic{service: pb.NewTestServiceClient(conn)}
	callers, ctx := errgroup.WithContext(ctx)
	callers.Go(func() error { return tr.callUnary(ctx) })
	callers.Go(func() error { return tr.callUnary(ctx) })
	callers.Go(func() error { return tr.callStreaming(ctx) })

	// Each turn lasts until both kinds of call have advanced, and its lane has carried megabytes each way.
	const turns, enoughCalls, enoughBytes = 6, 20, 8 << 20
	for turn := range turns {
		policy, kind := stock.PreferTCP, "tcp"
		if turn%2 == 1 {
			policy, kind = stock.PreferSHM, "shm"
		}
		wasm, err := stock.Wasm(policy)
		must(t, err)
		changes := ep.Snapshot().LaneChanges
		must(t, errors.Join(serverNode.LoadPolicy(ctx, wasm), clientNode.LoadPolicy(ctx, wasm), context.Cause(ctx)))

		unary, streamed := tr.unary.Load(), tr.streamed.Load()
		sentBefore, receivedBefore := carried(ep, kind)
		for done := false; !done; time.Sleep(time.Millisecond) {
			if ctx.Err() != nil {
				t.Fatalf("turn %d, on %s: %v", turn, kind, context.Cause(ctx))
			}
			sent, received := carried(ep, kind)
			done = min(tr.unary.Load()-unary, tr.streamed.Load()-streamed) >= enoughCalls &&
				min(sent-sentBefore, received-receivedBefore) >= enoughBytes
		}
		// The first turn may begin before shared memory has joined.
		if turn > 0 && ep.Snapshot().LaneChanges == changes {
			t.Errorf("turn %d: %s changed no lane", turn, policy)
		}
	}
	tr.stopped.Store(true)
	must(t, callers.Wait())
	if dials.Load() != 1 {
		t.Errorf("gRPC dialled %d times, so it noticed something", dials.Load())
	}
	t.Logf("%d unary calls and %d streamed messages through %d lane changes", tr.unary.Load(), tr.streamed.Load(), ep.Snapshot().LaneChanges)
}
