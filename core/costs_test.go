//go:build !race

// The race detector allocates, and makes sync.Pool forget.

package core_test

import (
	"bytes"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/wasmlane/wasmlane/core"
)

func mustNotFail(t *testing.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// openPair returns a server, and both sides of an endpoint to it that has only the given kind of lane.
func openPair(t *testing.T, lane string) (server *core.Node, out, in *core.Endpoint) {
	open := func() *core.Node {
		node, err := core.Open(core.Config{Key: bytes.Repeat([]byte{9}, core.KeySize), Lanes: []string{lane}})
		mustNotFail(t, err)
		t.Cleanup(func() { node.Close() })
		return node
	}
	server = open()
	address, err := server.Listen("127.0.0.1:0")
	mustNotFail(t, err)
	out, err = open().Dial(t.Context(), address)
	mustNotFail(t, err)
	return server, out, server.Endpoints()[0]
}

// Both nodes are in this process, so the count covers the receiver too.
func TestSmallOperationsDoNotAllocate(t *testing.T) {
	for _, lane := range []string{"shm", "tcp"} {
		t.Run(lane, func(t *testing.T) {
			server, out, in := openPair(t, lane)
			ctx, payload, buffer := t.Context(), make([]byte, 8), make([]byte, 8)
			var sent int64
			var handled atomic.Int64
			server.Handle(1, func(core.Message) { handled.Add(1) })
			allocated, err := server.Alloc(8)
			mustNotFail(t, err)
			registered := server.Register(make([]byte, 8))
			defer allocated.Close()
			defer registered.Close()
			mapped, served := allocated.Key(core.CanAll), registered.Key(core.CanAll)

			for name, operation := range map[string]func() error{
				"send and receive": func() error {
					err := out.Send(ctx, 1, nil, payload)
					// A long backlog would be growth, not the steady state.
					for sent++; err == nil && sent%100 == 0 && handled.Load() < sent && out.Err() == nil; {
						runtime.Gosched()
					}
					return err
				},
				"tagged send and receive": func() error {
					err := out.SendTag(ctx, 7, payload)
					if err == nil {
						_, err = in.RecvTag(ctx, 7, core.ExactTag, buffer)
					}
					return err
				},
				"put, allocated":  func() error { return out.Put(ctx, mapped, 0, payload) },
				"get, allocated":  func() error { return out.Get(ctx, mapped, 0, buffer) },
				"put, registered": func() error { return out.Put(ctx, served, 0, payload) },
				"get, registered": func() error { return out.Get(ctx, served, 0, buffer) },
			} {
				if fewest := fewestMallocs(t, operation); fewest != 0 {
					t.Errorf("%s: no %d in a row made fewer than %d allocations", name, steadyRun, fewest)
				}
			}
		})
	}
}

const steadyRun = 500

// fewestMallocs returns the allocations in the best of many runs. Timers and pools
// that are filling allocate now and then; an operation that does so spoils every run.
func fewestMallocs(t *testing.T, operation func() error) uint64 {
	fewest := ^uint64(0)
	var before, after runtime.MemStats
	for try := 0; try < 100 && fewest > 0; try++ {
		runtime.ReadMemStats(&before)
		for range steadyRun {
			mustNotFail(t, operation())
		}
		runtime.ReadMemStats(&after)
		fewest = min(fewest, after.Mallocs-before.Mallocs)
	}
	return fewest
}
