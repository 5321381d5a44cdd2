// Bench runs `wasmlane perf` in alternation with its peers (UCX, Open MPI, gRPC-Go
// and a Unix socket), measures the costs, and prints both as Markdown tables. Run it with `make bench`.
// Its other parts sweep the sizes (`make bench-sweep`), and time loads and interfaces (`make bench-usage`).
//
// A missed target is a result, not a failure: the exit status is non-zero only
// when a measurement could not be made.
package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/baseline"
	"github.com/wasmlane/wasmlane/bench/internal/costs"
	"github.com/wasmlane/wasmlane/bench/internal/role"
	"github.com/wasmlane/wasmlane/core"
)

// runLimit is far beyond any healthy run.
const runLimit = 2 * time.Minute

var (
	wasmlanePath  = flag.String("wasmlane", "wasmlane", "the wasmlane command")
	ucxPath       = flag.String("ucx", "ucx_perftest", "the ucx_perftest command")
	allreducePath = flag.String("allreduce", "bin/mpi-allreduce", "openmpi/allreduce.c, as built by mpicc")
	filter        = flag.String("rows", "", "run only the rows whose names match this `regexp`")
	rounds        = flag.Int("rounds", 5, "runs of each tool for each row")
	runLength     = flag.Duration("duration", 500*time.Millisecond, "the length of one run")
	part          = flag.String("part", "all", "peers, costs, all, sweep, usage or verbs")
	farFrom       = flag.Duration("far", 130*time.Nanosecond, "cores are far apart if a cache line takes this long between them")
	sizeRange     = flag.String("sizes", "", "the sweep's `range`, such as 1k-64k, or one size (default 1-256m)")
	seed          = flag.Uint64("seed", 0, "draw the sweep's sizes as the run that printed this seed did")
	plotDir       = flag.String("plots", "", "draw the sweep into this `directory`")
)

var roles = map[string]role.Role{
	baseline.ClientRole: baseline.Client, baseline.ServerRole: baseline.Server, costs.PeerRole: costs.Peer, costs.RankRole: costs.Rank,
}

func main() {
	log.SetFlags(0)
	role.Play(roles)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context) error {
	groups, experiments, err := choose(*part, *filter)
	if err != nil {
		return err
	}
	if *rounds < 1 || *runLength <= 0 {
		return errors.New("-rounds and -duration must be more than 0")
	}
	if slices.ContainsFunc(slices.Concat(groups...), func(r row) bool { return r.peer.tool == ucxPerftest || r.peer.tool == openMPI }) {
		err = checkIsolated()
	}
	if err := errors.Join(err, useNewKey()); err != nil {
		return err
	}
	// One failure does not cost the other rows. The tables come last, in one piece.
	var failures []error
	attempt := func(name string, measure func() error) {
		if ctx.Err() != nil {
			return
		}
		if err := measure(); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
			log.Printf("%s: failed", name)
		}
	}
	var results []result
	m := newMeter(afresh)
	if *part == "verbs" { // An emulator's cores have no place of their own.
		m.lineTime = func() (time.Duration, error) { return 0, nil }
	}
	if *part == "sweep" || *part == "usage" {
		kept := newKeeper(ctx)
		defer kept.stop()
		m.prepare = kept.prepare
	}
	for _, g := range groups {
		attempt(g[0].name, func() error {
			measured, err := m.measure(ctx, g)
			results = append(results, measured...)
			return err
		})
	}
	var figures []costs.Figure
	for _, c := range experiments {
		attempt(c.Name, func() error {
			log.Print(c.Name)
			ctx, cancel := context.WithTimeout(ctx, runLimit+20*time.Duration(*rounds)**runLength)
			defer cancel()
			measured, err := c.Measure(ctx, costs.Effort{Rounds: *rounds, Run: *runLength, Endpoints: 1000, Tags: 100_000, Swaps: 1000, Ranks: 64})
			figures = append(figures, measured...)
			return err
		})
	}
	if *part == "sweep" {
		printSweep(os.Stdout, results)
		failures = append(failures, plotSweep(*plotDir, results))
	} else {
		printTable(os.Stdout, results)
	}
	costs.Print(os.Stdout, figures)
	return errors.Join(append(failures, context.Cause(ctx))...)
}

// useNewKey gives this process and its children a cluster key, so that the user's key file is not touched.
func useNewKey() error {
	key := make([]byte, core.KeySize)
	_, _ = rand.Read(key) // It never fails.
	return os.Setenv("WASMLANE_KEY", hex.EncodeToString(key))
}

func choose(part, filter string) (groups []group, experiments []costs.Cost, err error) {
	match, err := regexp.Compile("(?i)" + filter)
	if err != nil {
		return nil, nil, fmt.Errorf("-rows: %w", err)
	}
	switch part {
	case "peers":
		groups = slices.Clone(comparisons)
	case "costs":
		groups, experiments = slices.Clone(scaling), slices.Clone(costs.All)
	case "sweep":
		if groups, err = drawSweep(); err != nil {
			return nil, nil, err
		}
	case "usage":
		groups, experiments = usage(), []costs.Cost{costs.StartUp(*wasmlanePath), costs.DashboardAPI}
	case "verbs":
		groups = slices.Clone(inGuest)
	case "all":
		groups, experiments = slices.Concat(comparisons, scaling), slices.Clone(costs.All)
	default:
		return nil, nil, fmt.Errorf("-part is %q: want peers, costs, all, sweep, usage or verbs", part)
	}
	for i, g := range groups {
		groups[i] = slices.DeleteFunc(slices.Clone(g), func(r row) bool { return !match.MatchString(r.name) })
	}
	groups = slices.DeleteFunc(groups, func(g group) bool { return len(g) == 0 })
	experiments = slices.DeleteFunc(experiments, func(c costs.Cost) bool { return !match.MatchString(c.Name) })
	if len(groups)+len(experiments) == 0 {
		return nil, nil, fmt.Errorf("no row's name matches %q", filter)
	}
	return groups, experiments, nil
}

// checkIsolated refuses to expose ucx_perftest's server or mpirun, which listen on every
// interface and authenticate nobody.
func checkIsolated() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("a peer would listen on %s: use `make bench`, which makes a network namespace", i.Name)
		}
	}
	return nil
}
