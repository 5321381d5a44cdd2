// Http runs net/http, unchanged, over shared memory: a stream listener is a
// net.Listener, and a stream is a net.Conn.
//
//	go run ./examples/http
//
// It allows no other lane, and so needs Linux. Without Config.Lanes the same
// code uses shared memory where it can, and TCP elsewhere.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	config := core.Config{Lanes: []string{"shm"}}
	server, err := core.Open(config)
	if err != nil {
		return err
	}
	defer server.Close()
	listener, err := server.ListenStream("web")
	if err != nil {
		return err
	}
	site := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintln(w, "hello,", r.FormValue("name"))
	})}
	defer site.Close()
	go func() { _ = site.Serve(listener) }() // It ends with Close.
	addr, err := server.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}

	client, err := core.Open(config)
	if err != nil {
		return err
	}
	defer client.Close()
	peer := client.Client(addr)
	web := &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			ep, err := peer.Endpoint(ctx)
			if err != nil {
				return nil, err
			}
			return ep.OpenStream(ctx, "web")
		},
	}}
	response, err := web.Get("http://web/?name=world") // The host is never looked up.
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(os.Stdout, response.Body); err != nil {
		return err
	}

	for _, ep := range client.Snapshot().Endpoints {
		for _, lane := range ep.Lanes {
			if lane.BytesReceived > 0 {
				fmt.Println("it came over", lane.Name)
			}
		}
	}
	return nil
}
