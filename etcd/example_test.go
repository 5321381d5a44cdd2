package etcd_test

import (
	"context"
	"fmt"
	"log"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group"
	"github.com/wasmlane/wasmlane/etcd"
)

// Ranks meet in etcd, and need no master. Rank and size still come from the launcher.
func Example() {
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{"localhost:2379"}}))
	defer client.Close()
	store := must(etcd.New(client, etcd.Config{}))
	defer store.Close()

	world := must(group.Join(context.Background(), group.Config{Store: store, Job: "training-17"}))
	defer world.Close()
	fmt.Printf("rank %d of %d\n", world.Rank(), world.Size())
}

// A service registers its address under a name, and clients follow the name.
func ExampleStore_Register() {
	ctx := context.Background()
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{"localhost:2379"}}))
	defer client.Close()
	store := must(etcd.New(client, etcd.Config{}))
	defer store.Close()

	server := must(core.Open(core.Config{}))
	defer server.Close()
	server.HandleCall("ping", func(context.Context, core.Call) ([]byte, error) { return []byte("pong"), nil })
	must(store.Register(ctx, "db", must(server.Listen("127.0.0.1:0"))))

	node := must(core.Open(core.Config{}))
	defer node.Close()
	db := must(store.Client(node, "db"))
	defer db.Close()
	fmt.Printf("%s\n", must(db.Call(ctx, "ping", nil)))
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
