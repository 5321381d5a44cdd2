package perf

import (
	"bytes"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

// startFlipper relays one TCP connection, and flips one bit the first time that a piece of victim passes either way.
func startFlipper(t *testing.T, server string, victim []byte) (addr string, flipped *atomic.Bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	far, err := net.Dial("tcp", server)
	if err != nil {
		t.Fatal(err)
	}
	flipped = new(atomic.Bool)
	forward := func(to, from net.Conn) {
		defer to.Close()
		for buffer := make([]byte, 64<<10); ; {
			n, readErr := from.Read(buffer)
			for piece := range slices.Chunk(victim, len(victim)/4) {
				if at := bytes.Index(buffer[:n], piece); at >= 0 && !flipped.Swap(true) {
					buffer[at] ^= 1
				}
			}
			if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
				return
			}
		}
	}
	go func() {
		if near, err := listener.Accept(); err == nil {
			go forward(far, near)
			forward(near, far)
		}
	}()
	return listener.Addr().String(), flipped
}

func TestVerifyCatchesAFlippedBit(t *testing.T) {
	_, server := startServer(t)
	victim := make([]byte, 1000)
	pattern.FillPayload(victim, 0, 20)
	for _, c := range tests {
		if c.onlySize > 0 {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			relay, flipped := startFlipper(t, server, victim)
			tr := dial(t, relay, "tcp")
			tr.Test, tr.Size, tr.Window, tr.Verify, tr.quota = c.name, len(victim), 2, true, quota{messages: 100}
			if got, err := tr.measure(t.Context()); err != nil || !flipped.Load() || got.Errors != 1 {
				t.Errorf("got %+v, %v, with a flip: %v; want the one fault", got, err, flipped.Load())
			}
		})
	}
}

func TestFaddCatchesAnExtraAddition(t *testing.T) {
	_, server := startServer(t)
	tr, ctx := dial(t, server, "shm"), t.Context()
	tr.Test = "fadd"
	if err := tr.begin(ctx); err != nil {
		t.Fatal(err)
	}
	run, err := faddClient(ctx, &tr)
	if err == nil {
		_, err = tr.ep.Atomic64(ctx, tr.Key, 0, core.AtomicAdd, 1)
	}
	if err == nil {
		p := newPhase(quota{messages: 100})
		p.start = time.Now()
		err = run(ctx, p)
	}
	if tally, _ := tr.tally(ctx); err != nil || tally.Corrupted == 0 {
		t.Errorf("got %+v, %v; want a fault", tally, err)
	}
}
