// Copy sends a directory tree to another process. It keeps no offsets,
// checksums or retries, because messages arrive once and in order even when a
// new policy moves them to another lane halfway through a file.
//
//	go build -o bin/copy ./examples/copy
//	wasmlane plugin stock prefer-shm -o bin/policy.wasm
//	bin/copy receive 127.0.0.1:7400 /tmp/go-src &
//	bin/copy -policy bin/policy.wasm send 127.0.0.1:7400 "$(go env GOROOT)/src" &
//	wasmlane plugin stock prefer-tcp -o bin/policy.wasm # while it runs
//
// It copies files, folders, symbolic links and permissions, and overwrites no file.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/wasmlane/wasmlane/core"
)

// The messages.
const (
	// entryID starts a file, folder or link. The header is its fs.FileMode.
	// The payload is its path, a zero byte, and a link's target.
	entryID core.HandlerID = iota + 1
	// pieceID carries the next bytes of the latest file.
	pieceID
	// endID follows the last entry.
	endID
	// resultID comes back: empty once all is written, or the first error as soon as it happens.
	resultID
)

var (
	policy  = flag.String("policy", "", "watch this wasm policy `file`")
	verbose = flag.Bool("v", false, "list each path as it is sent")
)

func main() {
	log.SetFlags(0)
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: copy [flags] receive|send ADDR DIR")
		flag.PrintDefaults()
	}
	flag.Parse()
	role := map[string]func(node *core.Node, addr, dir string) error{"send": send, "receive": receive}[flag.Arg(0)]
	if role == nil || flag.NArg() != 3 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(role); err != nil {
		log.Fatal("copy: ", err)
	}
}

func run(role func(node *core.Node, addr, dir string) error) error {
	node, err := core.Open(core.Config{Name: "copy-" + flag.Arg(0)})
	if err != nil {
		return err
	}
	defer node.Close()
	if *policy != "" {
		if err := node.WatchPolicy(*policy); err != nil {
			return err
		}
	}
	events := node.Events(context.Background())
	go func() {
		for event := range events {
			if event.Kind == core.EventPlan {
				log.Printf("sending on %s: %q", event.Lane, event.Text)
			}
		}
	}()
	return role(node, flag.Arg(1), flag.Arg(2))
}
