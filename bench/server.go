package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// peerPort is free, because the network namespace or the guest is new.
const peerPort = 13337

// serveOneClient runs a peer's server and then its client, and returns what the client printed.
func serveOneClient(ctx context.Context, server, client func(context.Context) *exec.Cmd) (out []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	served := make(chan error, 1)
	go func() {
		_, err := output(server(ctx))
		if err != nil {
			cancel()
		}
		served <- err
	}()
	if err = awaitListening(ctx); err == nil {
		out, err = output(client(ctx))
	}
	if err != nil {
		cancel()
	}
	return out, errors.Join(err, <-served)
}

// awaitListening watches the kernel's socket table. The server buffers its
// output, and would take a probing connection for its one client.
func awaitListening(ctx context.Context) error {
	listening := fmt.Appendf(nil, ":%04X 00000000:0000 0A", peerPort)
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if table, err := os.ReadFile("/proc/net/tcp"); err != nil || bytes.Contains(table, listening) {
			return err
		}
	}
	return errors.New("the peer's server did not listen")
}
