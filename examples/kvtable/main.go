// Kvtable shows one-sided access. The owner allocates a region and hands out its key,
// and after that runs no code of its own: clients keep a hash table there with get,
// put and compare-and-swap. On the owner's host those are plain memory accesses.
//
//	go run ./examples/kvtable
//
// A client that dies in the middle of a write leaves that slot held, and those who
// need it wait until their contexts end. A table for production would add leases.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/typed"
)

var askKey = typed.Method[struct{}, core.Key]{Name: "table.key"}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	owner, err := core.Open(core.Config{})
	if err != nil {
		return err
	}
	defer owner.Close()
	region, err := owner.Alloc(1024 * slotSize)
	if err != nil {
		return err
	}
	defer region.Close()
	addr, err := share(owner, region)
	if err != nil {
		return err
	}

	client, err := core.Open(core.Config{})
	if err != nil {
		return err
	}
	defer client.Close()
	t, err := attach(ctx, client, addr)
	if err != nil {
		return err
	}
	var writers errgroup.Group
	for range 8 {
		writers.Go(func() error {
			return t.update(ctx, "votes", func(old string) string { return old + "+" })
		})
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	votes, err := t.get(ctx, "votes")
	if err != nil {
		return err
	}
	fmt.Println("votes:", votes)
	return nil
}

// share gives the region's key to every peer that asks, and returns the address to dial.
func share(owner *core.Node, region *core.Region) (string, error) {
	askKey.Handle(owner, func(context.Context, core.Call, struct{}) (core.Key, error) {
		return region.Key(core.CanAll), nil
	})
	return owner.Listen("127.0.0.1:0")
}

func attach(ctx context.Context, client *core.Node, addr string) (table, error) {
	owner, err := client.Dial(ctx, addr)
	if err != nil {
		return table{}, err
	}
	key, err := askKey.Call(ctx, owner, struct{}{})
	return table{owner, key}, err
}
