package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/core"
)

func TestMain(m *testing.M) {
	// A key of its own keeps the tests away from the user's key file.
	if err := os.Setenv("WASMLANE_KEY", strings.Repeat("5a", core.KeySize)); err != nil {
		panic(err)
	}
	m.Run()
}

func Example() {
	main()
	// Output:
	// stored 10000000 bytes
	// restarted the server
	// fetched 10000000 bytes; the same: true
}

func TestStore(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	node, addr, err := serve(root, "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()
	client := node.Client(addr)

	for _, size := range []int{2*pieceSize + 1, 0, pieceSize - 1, pieceSize, 2} {
		object, fetched := make([]byte, size), make([]byte, size+1)
		rand.Read(object)
		if _, err := put.Call(ctx, client, "object", core.Pullable(object)); err != nil {
			t.Fatal(err)
		}
		if n, err := get.Call(ctx, client, "object", core.Pushable(fetched)); err != nil || !bytes.Equal(fetched[:n], object) {
			t.Errorf("an object of %d bytes came back changed, with %d: %v", size, n, err)
		}
	}

	if _, err := get.Call(ctx, client, "object", core.Pushable(make([]byte, 1))); !errors.Is(err, core.ErrShortBuffer) {
		t.Errorf("get into a short buffer: %v", err)
	}
	if _, err := get.Call(ctx, client, "absent", core.Pushable(nil)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("get of an absent object: %v", err)
	}
	if _, err := put.Call(ctx, client, "object", core.Pushable(make([]byte, 9))); !errors.Is(err, core.ErrNoRight) {
		t.Errorf("put from a buffer that cannot be pulled: %v", err)
	}
	if _, err := put.Call(ctx, client, "../outside", core.Pullable(nil)); err == nil {
		t.Error("a name led out of the store")
	}
	if size, err := stat.Call(ctx, client, "object"); size != 2 {
		t.Errorf("after the failed puts the object has %d bytes: %v", size, err)
	}
	if entries, err := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the failed puts left %v: %v", entries, err)
	}
}
