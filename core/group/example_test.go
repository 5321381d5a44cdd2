package group_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/wasmlane/wasmlane/core/group"
)

// Under a launcher each rank is a process, and the zero Config is enough:
//
//	wasmlane run -n 4 -- ./program
func ExampleJoin() {
	ctx := context.Background()
	g, err := group.Join(ctx, group.Config{})
	orExit(err)
	defer g.Close()
	orExit(g.Barrier(ctx))
	fmt.Printf("rank %d of %d\n", g.Rank(), g.Size())
}

// Three ranks sum their vectors. So that they need no launcher, they are
// goroutines here, and meet through a Store in memory.
func Example() {
	ctx := context.Background()
	store := &memoryStore{grown: make(chan struct{})}
	vectors := [][]float32{{1, 10}, {2, 20}, {3, 30}}

	var ranks sync.WaitGroup
	for rank, vector := range vectors {
		ranks.Go(func() {
			g, err := group.Join(ctx, group.Config{Rank: rank, Size: len(vectors), Job: "example", Store: store, Listen: "127.0.0.1"})
			orExit(err)
			defer g.Close()
			orExit(group.Allreduce(ctx, g, vector, vector, group.Sum))
		})
	}
	ranks.Wait()
	fmt.Println(vectors)
	// Output: [[6 60] [6 60] [6 60]]
}

// A memoryStore is the log of one job.
type memoryStore struct {
	mu      sync.Mutex
	entries [][]byte
	grown   chan struct{} // closed and replaced at each Append
}

func (*memoryStore) Address() string { return "127.0.0.1:0" }

func (s *memoryStore) Append(_ context.Context, _ string, entry []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries = append(s.entries, entry)
	close(s.grown)
	s.grown = make(chan struct{})
	return nil
}

func (s *memoryStore) Watch(ctx context.Context, _ string, each func(entry []byte)) error {
	for next := 0; ; {
		s.mu.Lock()
		entries, grown := s.entries, s.grown
		s.mu.Unlock()
		for ; next < len(entries); next++ {
			each(entries[next])
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
