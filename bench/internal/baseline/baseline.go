// Package baseline measures what a Go program would use instead of Wasmlane: a
// Unix socket, or gRPC on one. The client starts its own server process, and
// prints the fields of `wasmlane perf --json` that the comparison reads.
package baseline

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/role"
	"github.com/wasmlane/wasmlane/bench/internal/stats"
)

// The roles of the two processes. Each takes TEST --size BYTES, and the client --duration D.
const (
	ClientRole = "baseline-client"
	ServerRole = "baseline-server"
)

// Lane is the lane that a client reports.
const Lane = "unix"

// A Result is one run's figures.
type Result struct {
	Lane     string  `json:"lane"`
	Median   float64 `json:"p50_us"`
	Messages float64 `json:"msgs_per_s"`
}

type test struct {
	serve func(listener net.Listener, size int) error
	// measure is called for a warm-up, and then for the timed run.
	measure func(address string, payload []byte, d time.Duration) (Result, error)
}

var tests = map[string]test{
	"socket_lat": {serveEcho, socketLatency},
	"socket_bw":  {serveSink, socketRate},
	"grpc_lat":   {serveGRPC, grpcLatency},
}

func parse(args []string) (t test, size int, d time.Duration, err error) {
	if len(args) == 0 || tests[args[0]].serve == nil {
		return t, 0, 0, fmt.Errorf("%q names no test", args)
	}
	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	flags.IntVar(&size, "size", 8, "payload bytes")
	flags.DurationVar(&d, "duration", time.Second, "the length of the timed run")
	err = flags.Parse(args[1:])
	return tests[args[0]], size, d, err
}

// Client plays ClientRole.
func Client(args []string) error {
	t, size, d, err := parse(args)
	if err != nil {
		return err
	}
	server, err := role.Start(context.Background(), ServerRole, args...)
	if err != nil {
		return err
	}
	defer server.Stop()
	payload := make([]byte, size)
	_, _ = rand.Read(payload) // It never fails.
	if _, err := t.measure(server.Greeting, payload, d/10); err != nil {
		return err
	}
	result, err := t.measure(server.Greeting, payload, d)
	if err != nil {
		return err
	}
	result.Lane = Lane
	return json.NewEncoder(os.Stdout).Encode(result)
}

// Server plays ServerRole.
func Server(args []string) error {
	t, size, _, err := parse(args)
	if err != nil {
		return err
	}
	// An abstract address leaves no file behind.
	listener, err := net.Listen("unix", "@wasmlane-bench-"+rand.Text())
	if err != nil {
		return err
	}
	go func() { log.Fatal(t.serve(listener, size)) }()
	return role.Greet(listener.Addr().String())
}

// timeTrips repeats a round trip for d. A sample is its time divided by legs.
func timeTrips(d time.Duration, legs float64, trip func() error) (Result, error) {
	samples := make([]float64, 0, d/time.Microsecond)
	var before time.Duration
	for start := time.Now(); before < d; {
		if err := trip(); err != nil {
			return Result{}, err
		}
		now := time.Since(start)
		samples, before = append(samples, float64(now-before)/1e3/legs), now
	}
	return Result{Median: stats.Median(samples), Messages: float64(len(samples)) / before.Seconds()}, nil
}
