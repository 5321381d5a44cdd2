package perf

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/child"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
)

const (
	// patience bounds each step of setting up.
	patience = 5 * time.Second
	// quiet is how long lanes and plan must stay as they are to count as settled.
	quiet = 50 * time.Millisecond
)

// run connects to a server, and reports on each size of each test that agenda measures.
func run(ctx context.Context, o options, agenda func(measure func(options) error) error) error {
	progress := terminal.NewScreen(os.Stderr)
	defer progress.Status("")

	var key []byte
	if o.connect == "" {
		key = child.NewKey()
	}
	progress.Status("loading the policy")
	node, err := o.open(ctx, "perf-client", key)
	if err != nil {
		return err
	}
	defer node.Close()
	defer o.profile.stop()

	// Starting second, the peer finds the policy already compiled in the cache.
	progress.Status("connecting")
	if o.connect == "" {
		peer, err := child.Start(ctx, key, o.peerArgs()...)
		if err != nil {
			return err
		}
		defer peer.Stop()
		o.connect = peer.Address
	}
	ep, err := connect(ctx, node, o.connect)
	if err != nil {
		return err
	}
	defer ep.Close()

	out := report{to: os.Stdout, json: o.json}
	var faults uint64
	progress.Status("")
	err = agenda(func(o options) error {
		for i, size := range o.sizes {
			progress.Status(fmt.Sprintf("%s %s (%d of %d)", o.Test, humanize.IBytes(uint64(size)), i+1, len(o.sizes)))
			o.Size = size
			row, err := (&trial{options: o, node: node, ep: ep}).measure(ctx)
			if err != nil {
				return fmt.Errorf("%s of %d bytes: %w", o.Test, size, err)
			}
			progress.Status("")
			if err := out.add(row); err != nil {
				return err
			}
			faults += row.Errors
		}
		return nil
	})
	if err == nil && faults > 0 {
		return fmt.Errorf("messages lost, duplicated, reordered or corrupted: %d", faults)
	}
	return err
}

// connect returns an endpoint whose lanes have settled. An endpoint starts on
// TCP, and a measurement must not include its move.
func connect(ctx context.Context, node *core.Node, addr string) (*core.Endpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ep, err := node.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	probing := func(lane core.LaneSnapshot) bool { return lane.State == core.LaneProbing }
	for before := ep.Snapshot(); ctx.Err() == nil; {
		time.Sleep(quiet)
		now := ep.Snapshot()
		if now.PlannedAt.Equal(before.PlannedAt) && !slices.ContainsFunc(now.Lanes, probing) {
			break
		}
		before = now
	}
	return ep, nil
}
