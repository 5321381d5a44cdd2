package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/child"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/policyarg"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

const (
	swapEvery = 2 * time.Second
	// The cable is cut while the traffic is on TCP: in the policies' turn firstCut, counted
	// from 0, and then once in cutEvery turns. It is mended after outage.
	firstCut, cutEvery = 2, 10
	outage             = 1500 * time.Millisecond
	// patience bounds the wait for the last messages and the final count.
	patience = 5 * time.Second
)

// A demo is the sending process's state.
type demo struct {
	options
	node  *core.Node
	ep    *core.Endpoint
	cable *cable
	view  *view
	sent  atomic.Uint64
	// counts belongs to watch while the traffic runs.
	counts summary
}

func run(signalled context.Context, o options) error {
	if o.policy != "" {
		if _, err := policyarg.Read(o.policy); err != nil {
			return fmt.Errorf("--policy: %w", err)
		}
	}
	key := child.NewKey()
	receiver, err := child.Start(signalled, key, "demo", "receiver")
	if err != nil {
		return err
	}
	defer receiver.Stop()

	d := &demo{options: o, view: newView(terminal.NewScreen(os.Stdout))}
	d.node, err = core.Open(core.Config{Name: "demo-sender", Key: key, Logger: slog.New(d.view.logHandler())})
	if err != nil {
		return err
	}
	defer d.node.Close()

	// A signal must not interrupt the work that the summary needs.
	ctx, cancel := context.WithCancel(context.WithoutCancel(signalled))
	defer cancel()
	url, err := dashboard.Serve(ctx, d.node, dashboard.WithHistory())
	if err != nil {
		return err
	}
	events := d.node.Events(ctx)
	if d.cable, err = layCable(ctx, receiver.Address); err != nil {
		return err
	}
	if d.ep, err = d.node.Dial(signalled, d.cable.Addr().String()); err != nil {
		return err
	}
	d.view.banner(o, url, receiver.PID())

	err = d.exchange(ctx, signalled, events)
	d.node.Close() // Now, so that no log line can follow the summary.
	d.view.summary(d.counts, o.json)
	return cmp.Or(err, d.counts.verdict())
}

// exchange runs the traffic until the time is up, a signal comes or something
// fails, and then takes the final count.
func (d *demo) exchange(ctx, signalled context.Context, events <-chan core.Event) error {
	running, stop := context.WithCancel(signalled)
	defer stop()
	if d.duration > 0 {
		defer time.AfterFunc(d.duration, stop).Stop()
	}
	group, running := errgroup.WithContext(running)

	// Calls under way get some time to finish, so that every outcome is known.
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	context.AfterFunc(running, func() {
		time.AfterFunc(patience, func() { giveUp(errors.New("the receiver has stopped answering")) })
	})

	for sender := range senders {
		group.Go(func() error { return d.send(ctx, running, sender) })
	}
	group.Go(func() error { return d.watch(ctx, running, events) })
	// The traffic does not wait for the compiler: it starts under the built-in policy.
	group.Go(func() error {
		switch name, isStock := policyarg.CutStock(d.policy); {
		case isStock:
			return d.loadStock(running, name)
		case d.policy != "":
			return d.node.WatchPolicy(d.policy)
		}
		return d.swap(ctx, running)
	})
	err := group.Wait()
	err = cmp.Or(err, d.recount(ctx))
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// swap loads two stock policies in turn, and now and then cuts the cable under the traffic.
func (d *demo) swap(ctx, running context.Context) error {
	names := [...]string{stock.PreferTCP, stock.PreferSHM}
	for i := 0; ; i++ {
		began := time.Now()
		if err := d.loadStock(running, names[i%len(names)]); err != nil {
			return err
		}
		if i%cutEvery == firstCut && pause(running, swapEvery/4) {
			d.view.line("fault", terminal.Red, fmt.Sprintf("cutting the TCP connection for %v", outage))
			d.cable.cut(ctx, outage)
			began = time.Now().Add(outage) // This policy stays, and takes the traffic back.
		}
		// A policy that was slow to compile still stays long enough to be seen.
		if !pause(running, max(swapEvery-time.Since(began), swapEvery/2)) {
			return nil
		}
	}
}

// loadStock does not count the end of the demo as a failure.
func (d *demo) loadStock(running context.Context, name string) error {
	wasm, err := stock.Wasm(name)
	if err == nil {
		err = d.node.LoadPolicy(running, wasm)
	}
	if running.Err() != nil {
		return nil
	}
	return err
}

// pause reports whether the demo still runs after d.
func pause(running context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-running.Done():
		return false
	}
}

// watch keeps the view up to date.
func (d *demo) watch(ctx, running context.Context, events <-chan core.Event) error {
	refresh := time.Tick(d.view.refreshEvery())
	for {
		select {
		case event := <-events:
			d.view.event(event)
		case <-refresh:
			if err := d.recount(ctx); err != nil {
				return err
			}
			d.view.progress(d.counts, d.ep.Snapshot())
		case <-running.Done():
			return nil
		}
	}
}

// recount brings the counts up to date. If the receiver cannot be asked, all
// that it has not confirmed counts as lost.
func (d *demo) recount(ctx context.Context) error {
	c := &d.counts
	c.Sent = d.sent.Load()
	tally, err := count.Ask(ctx, d.node, d.ep, struct{}{})
	if err == nil {
		c.Tally = tally
	}
	c.Lost = c.Tally.Lost(c.Sent)
	c.Swaps = d.node.Snapshot().Policy.Swaps
	c.LaneChanges = d.ep.Snapshot().LaneChanges
	return err
}
