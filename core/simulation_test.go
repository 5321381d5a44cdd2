package core

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric/memory"
)

// A seed fixes the settings, the operations and the faults, but not how goroutines
// interleave. To see a rare failure again, repeat its seed with -count.
var (
	firstSeed = flag.Uint64("simulation.seed", 1, "the first seed of the simulations")
	seedCount = flag.Uint64("simulation.seeds", 0, "how many seeds each simulation runs, if not its usual number")
)

// TestSimulation mixes every operation with faults, in virtual time. A goroutine that is left fails its bubble.
func TestSimulation(t *testing.T) {
	t.Parallel()
	eachSeed(t, 40, func(t *testing.T, seed uint64, seen *tally) {
		synctest.Test(t, func(t *testing.T) {
			t.Cleanup(func() { time.Sleep(time.Minute) }) // Closed sockets linger.
			newSimulation(t, seed, seen, &memory.Network{}).run()
		})
	})
}

// TestSimulationWithACard runs the protocols' RDMA paths where there is no device.
func TestSimulationWithACard(t *testing.T) {
	t.Parallel()
	card := &memory.Card{}
	eachSeed(t, 30, func(t *testing.T, seed uint64, seen *tally) {
		synctest.Test(t, func(t *testing.T) {
			t.Cleanup(func() { time.Sleep(time.Minute) })
			newSimulation(t, seed, seen, &memory.Network{Card: card}).run()
		})
	})
	if tally := card.Tally(); *seedCount == 0 && min(tally.Reads, tally.Writes, tally.Refusals, tally.Recalls) == 0 || tally.Pins != 0 {
		t.Errorf("%+v", tally)
	}
}

// TestSimulationOnRealLanes reaches what virtual time cannot: rings, mappings, spinning and coalescing.
func TestSimulationOnRealLanes(t *testing.T) {
	t.Parallel()
	eachSeed(t, 8, func(t *testing.T, seed uint64, seen *tally) { newSimulation(t, seed, seen, nil).run() })
}

// A tally shows that the faults struck.
type tally struct{ laneFailures, laneChanges, notSent, unknown, delivered atomic.Uint64 }

func eachSeed(t *testing.T, usual uint64, simulate func(t *testing.T, seed uint64, seen *tally)) {
	count, ran := *seedCount, uint64(0)
	if count == 0 {
		count = usual
	}
	var seen tally
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { ran++; simulate(t, seed, &seen) }) {
			t.Logf("to repeat: go test ./core -run '^%s$' -simulation.seed %d -simulation.seeds 1", t.Name(), seed)
		}
	}
	for what, n := range map[string]*atomic.Uint64{
		"lane failures": &seen.laneFailures, "lane changes": &seen.laneChanges, "deliveries": &seen.delivered,
		"operations not sent": &seen.notSent, "unknown outcomes": &seen.unknown,
	} {
		if t.Logf("%d %s", n.Load(), what); n.Load() == 0 && ran >= usual {
			t.Errorf("%d seeds brought no %s", ran, what)
		}
	}
}

// A simulation is two nodes that do the same to each other.
type simulation struct {
	t       *testing.T
	seed    uint64
	random  *rand.Rand
	seen    *tally
	network *memory.Network // nil on real lanes
	sides   [2]*simSide

	// Before one operation in faultEvery comes a fault, and one in hasteEvery has a context that ends early.
	faultEvery, hasteEvery int
	// The operation that brings countdown to zero starts a sudden end. From then on any operation may fail.
	countdown       atomic.Int64
	ending, severed atomic.Bool
	// actors end by themselves, and servants with their endpoint or node.
	actors, servants sync.WaitGroup

	mu      sync.Mutex
	books   []*simBook
	retired [][]byte
}

type simSide struct {
	node     *Node
	endpoint *Endpoint
	peer     *simSide
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newSimulation(t *testing.T, seed uint64, seen *tally, network *memory.Network) *simulation {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{
		t: t, seed: seed, random: random, seen: seen, network: network,
		faultEvery: oneOf(random, 4, 15, 60), hasteEvery: oneOf(random, 3, 10, 1000),
	}
	config := Config{Encryption: oneOf(random, EncryptNever, EncryptNever, EncryptAlways)}
	if random.IntN(2) == 0 {
		config.Limits = Limits{MaxMessage: simLargest, Buffers: 2 * simLargest, Backlog: 256 << 10, Replay: minReplay, Replies: 100 << 10}
	}
	addresses := []string{"127.0.0.1:0"}
	if network != nil {
		config.network, config.Spinners, config.LaneTimeout, config.SessionTimeout = network, -1, 200*time.Millisecond, patience/3
		addresses = []string{"a:1", "b:1", "c:1"}[:1+random.IntN(3)]
		delay := oneOf(random, 0, 20*time.Microsecond, 200*time.Microsecond)
		network.OnWire = func(w *memory.Wire) {
			if w.Delay(delay); s.severed.Load() {
				w.Silence()
			}
		}
	}
	client, server := &simSide{node: openNode(t, config)}, &simSide{node: openNode(t, config)}
	s.sides, client.peer, server.peer = [2]*simSide{client, server}, server, client
	for i, address := range addresses {
		var err error
		addresses[i], err = server.node.Listen(address)
		must(t, err)
	}
	client.endpoint = dial(t, client.node, addresses[0])
	server.endpoint = server.node.Endpoints()[0]
	return s
}

func (s *simulation) run() {
	var cast []func()
	for _, side := range s.sides {
		s.serve(side)
		for _, role := range simRoles {
			for range oneOf(s.random, 0, 1, 1, 2) {
				cast = append(cast, role(s.newActor(side)))
			}
		}
	}
	if s.random.IntN(2) == 0 {
		s.countdown.Store(1 + s.random.Int64N(int64(1+len(cast)*simSteps)))
	}
	for _, step := range cast {
		s.actors.Go(func() {
			for i := 0; i < simSteps && !s.t.Failed(); i++ {
				step()
			}
		})
	}
	s.actors.Wait()
	if !s.ending.Load() && !s.t.Failed() {
		s.settle()
	}
	s.ending.Store(true)
	for _, side := range s.sides {
		s.closeSide(side, side.node.Close)
	}
	s.servants.Wait()
	s.audit()
}

// settle checks that an endpoint that nobody has ended delivers everything, and then holds nothing.
func (s *simulation) settle() {
	for range 2 { // The second round covers the replies to the first.
		for _, side := range s.sides {
			must(s.t, s.flush(soon(s.t), side))
		}
	}
	for _, b := range s.books {
		eventually(s.t, "all that was sent as "+b.name, func() bool { return b.complete() || s.t.Failed() })
	}
	for _, side := range s.sides {
		for _, name := range []string{"messages", "tags", "tag offers", "remote memory", "calls", "replies", "streams"} {
			eventually(s.t, "the budget of "+name+" to be free", func() bool { return budgetOf(side.endpoint.Snapshot().Budgets, name).Used == 0 })
		}
	}
}

func budgetOf(budgets []Budget, name string) Budget {
	for _, b := range budgets {
		if b.Name == name {
			return b
		}
	}
	panic("there is no budget of " + name)
}

// flush holds the peer to all that had been sent before, if it succeeds.
func (s *simulation) flush(ctx context.Context, side *simSide) error {
	confirm := s.sentSoFar(side)
	err := side.endpoint.Flush(ctx)
	if err == nil {
		confirm()
	}
	return err
}

func (s *simulation) closeSide(side *simSide, closer func() error) {
	start := time.Now()
	if closer() == nil && side.endpoint.Close() == nil {
		s.sentSoFar(side)()
	}
	if took := time.Since(start); s.network != nil && took > side.node.config.CloseTimeout+time.Second {
		s.t.Errorf("Close took %v", took)
	}
}

func (s *simulation) checkBudgets(side *simSide) {
	snapshot := side.node.Snapshot()
	for _, b := range append(snapshot.Budgets, side.endpoint.Snapshot().Budgets...) {
		switch b.Name {
		case "replies": // The reply that crosses the limit is taken.
			b.Limit += simLargest
		case "replay": // Answers to requests cannot wait for room.
			b.Limit = 2*b.Limit + 4<<20
		}
		if b.Used < 0 || b.Used > b.Limit {
			s.t.Errorf("the budget of %s stands at %d of %d", b.Name, b.Used, b.Limit)
		}
	}
}

func (s *simulation) audit() {
	for _, b := range s.books {
		b.audit()
	}
	for _, buffer := range s.retired {
		if bytes.Count(buffer, []byte{spoilt}) != len(buffer) {
			s.t.Errorf("a buffer of %d bytes was written after its operation had ended", len(buffer))
		}
	}
	for _, side := range s.sides {
		snapshot := side.endpoint.Snapshot()
		s.seen.laneChanges.Add(snapshot.LaneChanges)
		for _, lane := range snapshot.Lanes {
			s.seen.laneFailures.Add(max(lane.Failures, 1) - 1) // The last is the endpoint's end.
		}
		if err := side.endpoint.Err(); errors.Is(err, ErrProtocol) {
			s.t.Errorf("a correct peer was blamed: %v", err)
		}
		wantBudgetsFree(s.t, side.node)
	}
}

func wantBudgetsFree(t tb, n *Node) {
	t.Helper()
	for _, b := range n.Snapshot().Budgets {
		if b.Used != 0 {
			t.Errorf("the budget of %s stands at %d with every endpoint gone", b.Name, b.Used)
		}
	}
}
