// Hello embeds two nodes in one program: one answers greetings and the other sends one.
// The calls are the same when the nodes are in two processes, or on two hosts
// that share a cluster key.
//
//	go run ./examples/hello
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// Both sides agree on what each handler id means.
const (
	greetID core.HandlerID = iota + 1
	answerID
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()

	server, err := core.Open(core.Config{})
	if err != nil {
		return err
	}
	defer server.Close()
	server.Handle(greetID, func(m core.Message) {
		// A handler sends with Reply, which never blocks.
		if err := m.Reply(answerID, nil, fmt.Appendf(nil, "hello, %s", m.Payload)); err != nil {
			log.Print(err)
		}
	})
	addr, err := server.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}

	client, err := core.Open(core.Config{})
	if err != nil {
		return err
	}
	defer client.Close()
	answers := make(chan string, 1)
	client.Handle(answerID, func(m core.Message) {
		answers <- string(m.Payload) // A copy: the payload is valid only until the handler returns.
	})
	ep, err := client.Dial(ctx, addr)
	if err != nil {
		return err
	}
	if err := ep.Send(ctx, greetID, nil, []byte("world")); err != nil {
		return err
	}

	select {
	case answer := <-answers:
		fmt.Println(answer)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
