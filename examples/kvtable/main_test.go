package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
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
	// Output: votes: ++++++++
}

// newTable returns two clients of one table: the first may map it, and the second has only TCP.
func newTable(t *testing.T, slots int) (clients []table) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	open := func(lanes ...string) *core.Node {
		node, err := core.Open(core.Config{Lanes: lanes})
		must(err)
		t.Cleanup(func() { node.Close() })
		return node
	}
	owner := open()
	region, err := owner.Alloc(slots * slotSize)
	must(err)
	t.Cleanup(func() { region.Close() })
	addr, err := share(owner, region)
	must(err)
	for _, node := range []*core.Node{open(), open("tcp")} {
		client, err := attach(t.Context(), node, addr)
		must(err)
		clients = append(clients, client)
	}
	return clients
}

// A counter's value repeats its number, so that a torn one shows.
func spell(count int) string { return strings.Repeat(fmt.Sprintf("%08d", count), 30) }

func count(value string) int {
	n, _ := strconv.Atoi(value[:min(8, len(value))]) // An empty value counts as 0.
	return n
}

func TestConcurrentWritersAndReaders(t *testing.T) {
	t.Run("default lanes", func(t *testing.T) { contend(t, 2000, newTable(t, len(names))[:1]) })
	t.Run("beside tcp", func(t *testing.T) { contend(t, 10, newTable(t, len(names))) })
}

// There are as many names as slots, so that writers compete for those too.
var names = []string{"a", "b", "c", "d"}

func contend(t *testing.T, rounds int, clients []table) {
	const writersEach = 3
	var writers, readers sync.WaitGroup
	var written atomic.Bool
	for _, client := range clients {
		for range writersEach {
			writers.Go(func() {
				for i := range rounds * len(names) {
					err := client.update(t.Context(), names[i%len(names)], func(old string) string { return spell(count(old) + 1) })
					if err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		readers.Go(func() {
			for last := 0; !written.Load(); {
				value, err := client.get(t.Context(), "a")
				if last == 0 && errors.Is(err, fs.ErrNotExist) {
					continue
				}
				if err != nil || value != spell(count(value)) || count(value) < last {
					t.Errorf("after %d a reader saw %q: %v", last, value, err)
					return
				}
				last = count(value)
			}
		})
	}
	writers.Wait()
	written.Store(true)
	readers.Wait()

	want := rounds * writersEach * len(clients)
	for _, name := range names {
		if value, err := clients[0].get(t.Context(), name); value != spell(want) {
			t.Errorf("%s counted %d of %d updates: %v", name, count(value), want, err)
		}
	}
}

func TestLimits(t *testing.T) {
	client := newTable(t, 1)[0]
	set := func(name string, size int) error {
		return client.update(t.Context(), name, func(string) string { return strings.Repeat("x", size) })
	}
	if err := set("a", capacity-1); err != nil {
		t.Error(err)
	}
	if set("a", capacity) == nil {
		t.Error("a value past the limit was accepted")
	}
	if err := set("b", 1); !errors.Is(err, errFull) {
		t.Errorf("a second name in one slot: %v", err)
	}
	if _, err := client.get(t.Context(), "b"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent name: %v", err)
	}
	if value, err := client.get(t.Context(), "a"); len(value) != capacity-1 {
		t.Errorf("the refusals left a value of %d bytes: %v", len(value), err)
	}
}
