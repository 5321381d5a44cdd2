// Objectstore shows calls with bulk data. A request holds only an object's name;
// the server pulls the contents from the caller's buffer, or pushes them there,
// in pieces and at its own pace. The core.Client carries on across the server's restart.
//
//	go run ./examples/objectstore
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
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
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "objectstore")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	server, addr, err := serve(root, "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer server.Close()

	node, err := core.Open(core.Config{})
	if err != nil {
		return err
	}
	defer node.Close()
	client := node.Client(addr)
	object := bytes.Repeat([]byte("0123456789"), 1_000_000)
	size, err := put.Call(ctx, client, "checkpoint", core.Pullable(object))
	if err != nil {
		return err
	}
	fmt.Println("stored", size, "bytes")

	server.Close()
	if server, _, err = serve(root, addr); err != nil {
		return err
	}
	defer server.Close()
	fmt.Println("restarted the server")

	if size, err = stat.Call(ctx, client, "checkpoint"); err != nil {
		return err
	}
	fetched := make([]byte, size)
	if size, err = get.Call(ctx, client, "checkpoint", core.Pushable(fetched)); err != nil {
		return err
	}
	fmt.Println("fetched", size, "bytes; the same:", bytes.Equal(fetched, object))
	return nil
}

// serve starts a node that stores objects in root, and returns the address that it bound.
func serve(root *os.Root, addr string) (*core.Node, string, error) {
	node, err := core.Open(core.Config{})
	if err != nil {
		return nil, "", err
	}
	store{root}.handle(node)
	if addr, err = node.Listen(addr); err != nil {
		node.Close()
		return nil, "", err
	}
	return node, addr, nil
}
