package core

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wasmlane/wasmlane/sdk"
)

// A suiteLane is a lane that every operation runs on. A new driver needs only a row.
type suiteLane struct {
	name string
	// kind is the lane's own, and detour the one that lane changes go to.
	kind, detour string
	encryption   Encryption
}

var suiteLanes = []suiteLane{
	{name: "shm", kind: sdk.KindSHM, detour: sdk.KindTCP},
	{name: "tcp", kind: sdk.KindTCP, detour: sdk.KindSHM},
	{name: "encrypted", kind: sdk.KindTCP, detour: sdk.KindSHM, encryption: EncryptAlways},
}

// open returns a pair with the given kinds of lane up, which sends on the lane's own.
func (lane suiteLane) open(t *testing.T, kinds ...string) pair {
	p := connect(t, Config{Lanes: kinds, Encryption: lane.encryption}, Config{})
	for _, e := range []*Endpoint{p.out, p.in} {
		eventually(t, "every lane", func() bool { return e.usableLanes() == len(kinds) })
		steerTo(e, lane.kind)
	}
	if encrypted := laneOf(p.out, lane.kind).Encrypted; encrypted != (lane.encryption == EncryptAlways) {
		t.Fatalf("encrypted = %v", encrypted)
	}
	return p
}

var thresholds = []int{
	24,        // an unexpected tag is kept without a buffer
	1 << 10,   // a message joins a batch
	2 << 10,   // tcp copies a frame
	4 << 10,   // a page, and a header's limit
	8 << 10,   // a get is answered in one frame
	16 << 10,  // a batch is full
	32 << 10,  // a small ring, a chunk on shm, and a stream's frame
	63 << 10,  // tcp gathers frames
	64 << 10,  // eager, and a stream's first window
	128 << 10, // one push
	256 << 10, // a ring, a chunk on tcp, and the first credit
	512 << 10, // messages are pulled ahead
}

// hugeSize is past a stream's largest window, and past one transfer's turn.
const hugeSize = 16<<20 + 1

func thresholdSizes() []int {
	sizes := []int{0, 1}
	for _, threshold := range thresholds {
		// Some thresholds count a frame's header too.
		sizes = append(sizes, max(threshold-100, 8), threshold, threshold+1)
	}
	return sizes
}

// A disturbance is what happens to a pair while operations run.
type disturbance struct {
	name   string
	detour bool
	// strike disturbs one side, and reports whether it could.
	strike func(lane suiteLane, e *Endpoint, round int) bool
	// count is the library's own count of what strike does.
	count func(lane suiteLane, p pair) uint64
	// hits is how many strikes must fall inside an operation.
	hits int
}

var disturbances = []disturbance{
	{name: "undisturbed"},
	{
		name: "lane changes", detour: true, hits: 12, strike: changeLane,
		count: func(_ suiteLane, p pair) uint64 { return p.out.Snapshot().LaneChanges + p.in.Snapshot().LaneChanges },
	},
	{
		name: "cuts", hits: 4,
		strike: func(_ suiteLane, e *Endpoint, _ int) bool { return cut(e) },
		count:  func(lane suiteLane, p pair) uint64 { return laneOf(p.out, lane.kind).Failures },
	},
}

// changeLane moves to the other lane, and now and then stripes bulk over both.
func changeLane(lane suiteLane, e *Endpoint, round int) bool {
	before, kind := e.session.OrderedName(), lane.kind
	if before == laneOf(e, kind).Name {
		kind = lane.detour
	}
	if round%3 == 2 {
		steer(e, func(lanes []sdk.Lane) sdk.Plan { return sdk.NewPlan("striped", sdk.OfKind(lanes, kind)[0], lanes...) })
	} else {
		steerTo(e, kind)
	}
	return e.session.OrderedName() != before
}

func TestEveryOperation(t *testing.T) {
	t.Parallel()
	for _, lane := range suiteLanes {
		t.Run(lane.name, func(t *testing.T) {
			t.Parallel()
			exerciseAll(t, lane)
		})
	}
}

func exerciseAll(t *testing.T, lane suiteLane) {
	for _, op := range operations() {
		for _, d := range disturbances {
			t.Run(op.name+"/"+d.name, func(t *testing.T) { exercise(t, op, lane, d) })
		}
	}
}

func exercise(t *testing.T, op operation, lane suiteLane, d disturbance) {
	kinds, sizes := []string{lane.kind}, thresholdSizes()
	if d.detour {
		kinds = append(kinds, lane.detour)
	}
	if d.strike == nil && op.huge {
		sizes = append(sizes, hugeSize)
	}
	p := lane.open(t, kinds...)
	crew := startCrew(t, p, op, sizes)
	for round, hits := 0, 0; hits < d.hits && crew.err() == nil; round++ {
		crew.advance(t)
		eventually(t, "a lane", func() bool { return p.out.usableLanes() > 0 && p.in.usableLanes() > 0 })
		// An access in place is one copy or instruction, so a strike can only fall within a run of them.
		hit := op.mappable && p.out.session.Sharing() != nil
		e, counted, before := []*Endpoint{p.out, p.in}[round%2], d.count(lane, p), crew.phases()
		if !d.strike(lane, e, round) {
			continue
		}
		for i, phase := range crew.phases() {
			hit = hit || phase == before[i] && phase%2 == 1
		}
		if hit {
			hits++
		}
		eventually(t, "the library to count the disturbance", func() bool { return d.count(lane, p) > counted })
		if !d.detour {
			settleLane(t, p)
		}
	}
	crew.advance(t)
	must(t, crew.stop())
	must(t, errors.Join(p.out.Flush(soon(t)), p.in.Flush(soon(t))))
	eventually(t, "all credit to be returned", func() bool { return heldBy(p.out)+heldBy(p.in) == 0 })
}

// settleLane sends enough over a new connection that its next failure is not met with a longer back-off.
func settleLane(t *testing.T, p pair) {
	t.Helper()
	p.client.Handle(9, func(Message) {})
	must(t, p.in.Send(soon(t), 9, nil, payload(0, settledBytes+1)))
}

// A crew is workers that run one operation at once, at every size and then for as long as they are left to.
type crew struct {
	workers []*worker
	running sync.WaitGroup
	steps   atomic.Uint64
	stopped atomic.Bool
	failure atomic.Pointer[error]
}

func startCrew(t *testing.T, p pair, op operation, sizes []int) *crew {
	c := &crew{}
	ctx, cancel := context.WithCancel(soon(t))
	for id := range uint64(2) {
		w := &worker{pair: p, t: t, ctx: ctx, id: id, seed: id << 32, largest: slices.Max(sizes)}
		c.workers = append(c.workers, w)
		step := op.prepare(w)
		c.running.Go(func() {
			for i := 0; c.err() == nil && (i < len(sizes) || !c.stopped.Load()); i++ {
				// The workers take the sizes in opposite orders, so that small ones pass large ones.
				size := sizes[[]int{i % len(sizes), (2*len(sizes) - 2 - i%len(sizes)) % len(sizes)}[id]]
				if err := step(size); err != nil {
					c.failure.CompareAndSwap(nil, new(fmt.Errorf("step %d, of %d bytes: %w", i, size, err)))
				}
				c.steps.Add(1)
				runtime.Gosched() // Accesses in place never block.
			}
		})
	}
	t.Cleanup(func() {
		cancel()
		_ = c.stop() // It has been reported, or something else has.
	})
	return c
}

func (c *crew) err() error {
	if err := c.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *crew) stop() error {
	c.stopped.Store(true)
	c.running.Wait()
	return c.err()
}

func (c *crew) advance(t tb) {
	t.Helper()
	before := c.steps.Load()
	eventually(t, "a step", func() bool { return c.steps.Load() > before || c.err() != nil })
}

func (c *crew) phases() (phases []uint64) {
	for _, w := range c.workers {
		phases = append(phases, w.phase.Load())
	}
	return phases
}

// A worker has handlers, tags, regions and buffers of its own.
type worker struct {
	pair
	t        *testing.T
	ctx      context.Context
	id, seed uint64
	largest  int
	scratch  []byte
	// phase is odd while an operation is in flight.
	phase atomic.Uint64
}

// inFlight runs the part of a step that a disturbance must fall in.
func (w *worker) inFlight(operate func() error) error {
	w.phase.Add(1)
	defer w.phase.Add(1)
	return operate()
}

// fresh returns a payload unlike the last.
func (w *worker) fresh(size int) []byte {
	w.seed++
	return payload(w.seed, size)
}

// blank returns the worker's buffer, cleared.
func (w *worker) blank(size int) []byte {
	if len(w.scratch) < size {
		w.scratch = make([]byte, max(size, w.largest))
	}
	clear(w.scratch[:size])
	return w.scratch[:size:size]
}

// split cuts data into uneven parts, one of them empty.
func split(data []byte, ways int) [][]byte {
	parts := [][]byte{nil}
	for ; ways > 1; ways-- {
		n := len(data) / (ways + 1)
		parts, data = append(parts, data[:n:n]), data[n:]
	}
	return append(parts, data)
}

// same returns err, or else where got differs from want.
func same(err error, got, want []byte) error {
	if err != nil || bytes.Equal(got, want) {
		return err
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	return fmt.Errorf("got %d bytes and want %d, which differ from byte %d", len(got), len(want), at)
}

// meet orders this goroutine with an endpoint's pollers. The race detector cannot see the order that a lane gives.
func meet(e *Endpoint) { e.session.Stats() }

// heldBy returns the credit that an endpoint has yet to give back.
func heldBy(e *Endpoint) (total int) {
	for _, held := range e.session.Stats().Held {
		total += held
	}
	return total
}

// An operation is a row of the suite. prepare returns what runs it once and checks every byte.
type operation struct {
	name    string
	prepare func(w *worker) step
	// huge is set for one operation of each protocol.
	huge bool
	// mappable is set if it happens in place where memory can be shared.
	mappable bool
}

type step func(size int) error

func operations() []operation {
	return slices.Concat(messageOperations, loanOperations, tagOperations, memoryOperations(), streamOperations, callOperations)
}

const servedSize = 64 << 20

// serveOperations is what the "server" process offers, on a region of servedSize bytes.
func serveOperations(n *Node) {
	region := sync.OnceValue(func() *Region { return n.Register(bytes.Repeat(payload(0, 1<<20), servedSize>>20)) })
	allocated := sync.OnceValues(func() (*Region, error) { return n.Alloc(4 << 20) })
	pick := func(name []byte) (*Region, error) {
		if string(name) == "Alloc" {
			return allocated()
		}
		return region(), nil
	}
	n.HandleCall("key", func(_ context.Context, call Call) ([]byte, error) {
		r, err := pick(call.Request)
		if err != nil {
			return nil, err
		}
		return r.Key(CanAll).MarshalBinary()
	})
	n.HandleCall("look", func(_ context.Context, call Call) ([]byte, error) {
		r, err := pick(call.Request)
		if err != nil {
			return nil, err
		}
		for _, e := range n.Endpoints() {
			meet(e)
		}
		return bytes.Clone(r.Bytes()[:4<<20]), nil
	})
	n.HandleCall("send tag", func(ctx context.Context, call Call) ([]byte, error) {
		call.Endpoint.StartSendTag(ctx, 1, region().Bytes())
		return nil, nil
	})
	n.HandleCall("push", func(ctx context.Context, call Call) ([]byte, error) {
		return nil, call.Bulk[0].Push(ctx, 0, region().Bytes())
	})
}
