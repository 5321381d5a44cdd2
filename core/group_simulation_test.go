package core_test

import (
	"flag"
	"fmt"
	"log/slog"
	"math/bits"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group"
	"github.com/wasmlane/wasmlane/hostfabric/memory"
)

var simulatedRanks = flag.Int("ranks", 100, "the largest simulated group; 1024 takes half a minute and 4 GiB")

// Each rank is a whole node on a host of its own, which is the case with the most connections.
func TestGroupConnectionsGrowAsLogN(t *testing.T) {
	t.Parallel()
	for _, size := range []int{16, *simulatedRanks} {
		t.Run(fmt.Sprint(size, " ranks"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var network memory.Network
				var summed, ranks sync.WaitGroup
				connections := make([]int, size)
				summed.Add(size)
				for rank := range size {
					ranks.Go(func() {
						if err := simulateRank(t, &network, rank, size, &summed, &connections[rank]); err != nil {
							t.Error(err)
						}
					})
				}
				ranks.Wait()
				// One for each round, and one for a rank past a power of two.
				least, most, rounds := slices.Min(connections), slices.Max(connections), bits.Len(uint(size-1))
				if t.Logf("%d to %d connections for each rank", least, most); least == 0 || most > rounds {
					t.Errorf("want 1 to %d", rounds)
				}
			})
		})
	}
}

func simulateRank(t *testing.T, network *memory.Network, rank, size int, summed *sync.WaitGroup, connections *int) error {
	done := sync.OnceFunc(summed.Done)
	defer done()
	logger := slog.New(slog.DiscardHandler)
	node, err := core.Open(core.OnNetwork(core.Config{Key: make([]byte, core.KeySize), Logger: logger, Spinners: -1}, network))
	if err != nil {
		return err
	}
	defer node.Close()
	g, err := group.Join(t.Context(), group.Config{
		Rank: rank, Size: size, Master: "host0:1", Listen: fmt.Sprintf("host%d:2", rank), Node: node, Logger: logger,
	})
	if err != nil {
		return err
	}
	defer g.Close()
	for _, length := range []int{1, 5001} {
		data := slices.Repeat([]int32{int32(rank)}, length)
		if err := group.Allreduce(t.Context(), g, data, data, group.Sum); err != nil {
			return err
		}
		if want := int32(size * (size - 1) / 2); slices.Min(data) != want || slices.Max(data) != want {
			return fmt.Errorf("rank %d has a wrong sum", rank)
		}
	}
	done()
	summed.Wait()
	*connections = len(node.Endpoints())
	time.Sleep(time.Millisecond) // Until every rank has counted.
	return nil
}
