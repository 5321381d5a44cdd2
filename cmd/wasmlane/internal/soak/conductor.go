package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/child"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// policies are few enough to stay compiled, and a swap between them often moves traffic.
var policies = []string{stock.Default, stock.PreferSHM, stock.PreferTCP}

// A run is a number of laps. Each ends in a pause with the same peers connected,
// so that the server's readings can be compared.
const (
	laps          = 10
	victimsAtOnce = 2
	// The waits between faults are random, up to these.
	victimLife = 1500 * time.Millisecond
	cutEvery   = 400 * time.Millisecond
	swapEvery  = 500 * time.Millisecond
)

// One client of each kind survives the run, and victims are of any kind.
// Those without shared memory have no lane left after a cut, and must resume.
var clientKinds = []role{
	{Name: "shm and tcp", Encryption: core.EncryptNever},
	{Name: "tcp", Lanes: []string{"tcp"}, Encryption: core.EncryptNever},
	{Name: "encrypted tcp", Lanes: []string{"tcp"}, Encryption: core.EncryptAlways},
}

type conductor struct {
	key   []byte
	node  *core.Node
	relay *relay
	// survivors holds the server and then its lasting clients.
	survivors []*member
	// moves counts the lane changes that swaps made.
	kills, cuts, swaps, moves atomic.Int64
}

func conduct(duration time.Duration) error {
	if duration < 10*time.Second {
		return errors.New("the duration must be at least 10s, for every kind of fault to happen")
	}
	cache, err := os.MkdirTemp("", "wasmlane-soak")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(cache) }()
	if err := os.Setenv("XDG_CACHE_HOME", cache); err != nil {
		return err
	}
	c := &conductor{key: child.NewKey()}
	if c.node, err = core.Open(core.Config{Name: "conductor", Key: c.key, Logger: slog.New(slog.DiscardHandler)}); err != nil {
		return err
	}
	defer c.stop()
	if err := c.start(); err != nil {
		return err
	}

	var record record
	for range laps {
		if err := c.disturb(duration / laps); err != nil {
			return err
		}
		if err := c.takeStock(&record); err != nil {
			return err
		}
	}
	return record.conclude(c.faults())
}

func (c *conductor) start() error {
	server, err := c.startMember(role{Name: "server", Encryption: core.EncryptNever})
	if err != nil {
		return err
	}
	c.survivors = append(c.survivors, server)
	// This fills the compilation cache, so that later swaps are quick.
	for _, policy := range policies {
		if _, err := ask(server, swap, policy); err != nil {
			return err
		}
	}
	if c.relay, err = newRelay(server.Address); err != nil {
		return err
	}
	for _, kind := range clientKinds {
		client, err := c.startClient(kind)
		if err != nil {
			return err
		}
		c.survivors = append(c.survivors, client)
	}
	return nil
}

// stop ends the clients first, so that only the server needs warning.
func (c *conductor) stop() {
	if len(c.survivors) > 0 {
		_, _ = ask(c.survivors[0], dismiss, nothing{}) // If it cannot answer, the run has failed already.
	}
	for _, m := range slices.Backward(c.survivors) {
		m.Stop()
	}
}

// disturb causes faults for a while. It returns with every victim dead.
func (c *conductor) disturb(duration time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), duration)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	repeat := func(longestWait time.Duration, fault func() error) {
		group.Go(func() error {
			for ; ctx.Err() == nil; time.Sleep(rand.N(longestWait)) {
				if err := fault(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for range victimsAtOnce {
		repeat(time.Millisecond, c.sacrifice)
	}
	repeat(swapEvery, c.swapPolicy)
	repeat(cutEvery, func() error {
		if c.relay.cut() {
			c.cuts.Add(1)
		}
		return nil
	})
	return group.Wait()
}

func pick[T any](choices []T) T { return choices[rand.IntN(len(choices))] }

func (c *conductor) sacrifice() error {
	kind := pick(clientKinds)
	kind.Name, kind.Victim = "victim on "+kind.Name, true
	victim, err := c.startClient(kind)
	if err != nil {
		return err
	}
	time.Sleep(rand.N(victimLife))
	c.kills.Add(1)
	return victim.kill()
}

// swapPolicy picks among those that have a choice of lanes.
func (c *conductor) swapPolicy() error {
	choosers := slices.DeleteFunc(slices.Clone(c.survivors), func(m *member) bool { return len(m.role.Lanes) == 1 })
	moved, err := ask(pick(choosers), swap, pick(policies))
	c.swaps.Add(1)
	c.moves.Add(int64(moved))
	return err
}

func (c *conductor) faults() faults {
	return faults{int(c.kills.Load()), int(c.cuts.Load()), int(c.swaps.Load()), int(c.moves.Load())}
}

// takeStock pauses the traffic, and records a lap.
func (c *conductor) takeStock(record *record) error {
	if _, err := askAll(c.survivors, pause); err != nil {
		return err
	}
	if err := c.awaitBurials(); err != nil {
		return err
	}
	reading, err := ask(c.survivors[0], measure, nothing{})
	if err != nil {
		return err
	}
	reports, err := askAll(c.survivors, inspect)
	if err != nil {
		return err
	}
	if err := record.add(reading, reports, c.faults()); err != nil {
		return err
	}
	_, err = askAll(c.survivors, resume)
	return err
}

// awaitBurials waits until the server has noticed every death, and the survivors' TCP lanes are back.
func (c *conductor) awaitBurials() error {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		r, err := ask(c.survivors[0], inspect, nothing{})
		if err != nil {
			return err
		}
		connected := 0
		for _, ep := range r.Node.Endpoints {
			if slices.ContainsFunc(ep.Lanes, func(l core.LaneSnapshot) bool { return l.Kind == "tcp" && l.State == core.LaneUp }) {
				connected++
			}
		}
		// The conductor's endpoint takes the server's place in the count.
		if want := len(c.survivors); r.VictimsLost == c.faults().kills && len(r.Node.Endpoints) == want && connected == want {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("the server noticed %d of %d deaths, and has %d endpoints, %d with TCP up, in the place of %d",
				r.VictimsLost, c.faults().kills, len(r.Node.Endpoints), connected, want)
		}
	}
}
