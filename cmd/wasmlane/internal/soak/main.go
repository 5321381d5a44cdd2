// Soak runs checked traffic of every operation between real processes, while it kills
// clients, cuts TCP connections and swaps policies. It fails if anything is lost, doubled,
// reordered, changed or stuck, if a fault never took effect, or if the server grows.
// It needs Linux, and uses only loopback.
//
//	make soak SOAK=30s
//
// This process conducts: it starts the server and the clients as children, and relays
// the clients' TCP. Both ends of each endpoint run the same workloads at each other.
// A child that finds something wrong prints it, with a snapshot of its node, and exits.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/child"
	"github.com/wasmlane/wasmlane/core"
)

// patience bounds every wait. What takes longer has hung.
const patience = 30 * time.Second

func main() {
	duration := flag.Duration("duration", 10*time.Minute, "how long traffic runs")
	role := flag.String("child", "", "serve a conductor, in the `role` that this JSON describes")
	flag.Parse()
	log.SetFlags(0)

	var err error
	if *role != "" {
		err = child.Serve(context.Background(), func(context.Context) (*core.Node, error) { return openPeer(*role) })
	} else {
		err = conduct(*duration)
	}
	if err != nil {
		log.Fatal("soak failed: ", err)
	}
}
