package baseline

import (
	"context"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
)

// rawCodec passes a *[]byte as it is, so that gRPC pays for no more encoding than Wasmlane does.
type rawCodec struct{}

func (rawCodec) Name() string { return "raw" }

func (rawCodec) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(*message.(*[]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, message any) error {
	*message.(*[]byte) = data.Materialize()
	return nil
}

func serveGRPC(listener net.Listener, _ int) error {
	echo := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := new([]byte)
		return request, decode(request)
	}
	server := grpc.NewServer(grpc.ForceServerCodecV2(rawCodec{}))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "Bench", Methods: []grpc.MethodDesc{{MethodName: "Echo", Handler: echo}}}, nil)
	return server.Serve(listener)
}

func grpcLatency(address string, payload []byte, d time.Duration) (Result, error) {
	conn, err := grpc.NewClient("unix-abstract:"+address[1:],
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{})))
	if err != nil {
		return Result{}, err
	}
	defer conn.Close()
	return timeTrips(d, 1, func() error {
		var reply []byte
		err := conn.Invoke(context.Background(), "/Bench/Echo", &payload, &reply)
		if err == nil && len(reply) != len(payload) {
			err = fmt.Errorf("a reply has %d bytes, not %d", len(reply), len(payload))
		}
		return err
	})
}
