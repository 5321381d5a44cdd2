package typed_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/typed"
)

type Rectangle struct{ Width, Height int }

// The server and its clients share this declaration.
var area = typed.Method[Rectangle, int]{Name: "area", Idempotent: true}

func Example() {
	config := core.Config{Key: make([]byte, core.KeySize)}
	rand.Read(config.Key)

	server := must(core.Open(config))
	defer server.Close()
	area.Handle(server, func(_ context.Context, _ core.Call, r Rectangle) (int, error) {
		return r.Width * r.Height, nil
	})
	addr := must(server.Listen("127.0.0.1:0"))

	node := must(core.Open(config))
	defer node.Close()
	fmt.Println(must(area.Call(context.Background(), node.Client(addr), Rectangle{6, 7})))
	// Output: 42
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
