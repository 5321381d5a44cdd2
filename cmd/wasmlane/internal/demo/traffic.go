package demo

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/control"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

const (
	dataID core.HandlerID = 1
	// count asks the receiver what it has seen.
	count control.Question[struct{}, pattern.Tally] = 2
)

// The senders are paced, which leaves a small machine room for the browser and
// the wasm compiler.
const (
	senders    = 8
	burst      = 32
	burstEvery = 10 * time.Millisecond
)

// One message in largeOneIn is large. No lane sends more than 64 KiB eagerly,
// so the traffic uses both protocols.
const largeOneIn = 16

var (
	smallSizes = []int{0, 1, 8, 64, 200, 1000, 4 << 10, 16 << 10}
	largeSizes = []int{64<<10 - 1, 64 << 10, 64<<10 + 1, 100_000, 512 << 10}
)

// send is one sender. It stops between messages when running ends; only the
// end of ctx interrupts one.
func (d *demo) send(ctx, running context.Context, sender int) error {
	header, buffer := make([]byte, pattern.StampSize), make([]byte, slices.Max(largeSizes))
	pace := time.Tick(burstEvery)
	for seq := uint64(0); running.Err() == nil; seq++ {
		sizes := smallSizes
		if rand.N(largeOneIn) == 0 {
			sizes = largeSizes
		}
		payload := buffer[:sizes[rand.N(len(sizes))]]
		pattern.Fill(header, payload, sender, seq)
		if err := d.ep.Send(ctx, dataID, header, payload); err != nil {
			return err
		}
		d.sent.Add(1)
		if seq%burst == burst-1 {
			<-pace
		}
	}
	return nil
}

// openReceiver returns the second process's node.
func openReceiver() (*core.Node, error) {
	node, err := core.Open(core.Config{Name: "demo-receiver"})
	if err != nil {
		return nil, err
	}
	// Only the parent has the key, so there is one endpoint and the checker needs no lock.
	checker := pattern.NewChecker(senders)
	node.Handle(dataID, func(m core.Message) {
		checker.Check(m.Header, m.Payload)
	})
	count.Answer(node, func(*core.Endpoint, struct{}) (pattern.Tally, error) {
		return checker.Tally, nil
	})
	return node, nil
}
