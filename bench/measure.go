package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os/exec"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/bare"
)

// A placement is where a virtual machine's host has put the two cores. It can change every few
// seconds, and most figures with it, so only runs in one placement are compared.
type placement int

const (
	near placement = iota
	far
	// moved stands for runs that straddled a change, or have no partner in their placement.
	moved
)

func (p placement) String() string { return [...]string{"near", "far", "moved"}[p] }

func placementOf(line time.Duration) placement {
	if line < *farFrom {
		return near
	}
	return far
}

// A reading is one run's sample, and a cache line's time between the cores before and after it.
type reading struct {
	sample
	before, after time.Duration
}

func (r reading) placement() placement {
	if placementOf(r.before) != placementOf(r.after) {
		return moved
	}
	return placementOf(r.before)
}

// A meter measures groups, one after another.
type meter struct {
	prepare  func(context.Context, contender, setting) (runner, error)
	lineTime func() (time.Duration, error)
	// spare is the time left for repeating runs. Planned runs earn it, which bounds the whole.
	spare time.Duration
}

const (
	// maxRepeats is how many more runs a row may have to get a pair in one placement.
	maxRepeats = 4
	// spareShare is the part of the planned runs' time that repeats may add.
	spareShare = 0.35
)

func newMeter(prepare func(context.Context, contender, setting) (runner, error)) *meter {
	return &meter{prepare: prepare, lineTime: bare.LineTime, spare: 10 * time.Second}
}

// measure runs each of the group's contenders once in every round, and again where a row lacks a pair.
func (m *meter) measure(ctx context.Context, g group) (results []result, err error) {
	shared := g[0].setting
	var order []contender
	runners := map[contender]runner{}
	for _, r := range g {
		for _, c := range []contender{r.ours, r.peer} {
			if runners[c] != nil || c == nobody {
				continue
			}
			if runners[c], err = m.prepare(ctx, c, shared); err != nil {
				return nil, err
			}
			order = append(order, c)
		}
	}
	line, err := m.lineTime()
	if err != nil {
		return nil, err
	}
	readings := map[contender][]reading{}
	run := func(c contender, earns float64) error {
		start, before := time.Now(), line
		measured, err := runners[c](ctx)
		if err == nil {
			line, err = m.lineTime()
		}
		if err != nil {
			return err
		}
		m.spare += time.Duration(earns * float64(time.Since(start)))
		figure := shared.metric.of(measured, shared.size)
		readings[c] = append(readings[c], reading{measured, before, line})
		log.Printf("%s: %v %.4g %s; a line took %v, then %v", g[0].name, c, figure, shared.metric.unit, before, line)
		return nil
	}
	for _, c := range slices.Repeat(order, *rounds) {
		if err := run(c, spareShare); err != nil {
			return nil, err
		}
	}
	for _, r := range g {
		for range maxRepeats {
			if m.spare <= 0 || r.pair(readings)[0].placement != moved {
				break
			}
			lacking := r.ours
			if len(within(placementOf(line), readings[r.ours])) > 0 {
				lacking = r.peer
			}
			if err := run(lacking, -1); err != nil {
				return nil, err
			}
		}
	}
	for _, r := range g {
		results = append(results, r.pair(readings)...)
	}
	return results, nil
}

// pair returns a result for each placement in which both sides ran, or else one of all their runs.
func (r row) pair(readings map[contender][]reading) (results []result) {
	for _, p := range []placement{near, far} {
		ours, peer := within(p, readings[r.ours]), within(p, readings[r.peer])
		if len(ours) > 0 && (len(peer) > 0 || r.peer == nobody) {
			results = append(results, newResult(r, p, ours, peer))
		}
	}
	if len(results) == 0 {
		return []result{newResult(r, moved, readings[r.ours], readings[r.peer])}
	}
	return results
}

func within(p placement, readings []reading) []reading {
	return slices.DeleteFunc(slices.Clone(readings), func(r reading) bool { return r.placement() != p })
}

// output runs cmd and returns its standard output. An error holds all that it printed.
func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return stdout, nil
}
