// Bench runs `wasmlane perf` and UCX's ucx_perftest in alternation, and prints
// their medians and ratios as a Markdown table. Run it with `make bench`.
//
// A missed target is a result, not a failure: the exit status is non-zero only
// when a measurement could not be made.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// runLimit is far beyond any healthy run.
const runLimit = 2 * time.Minute

var (
	wasmlanePath = flag.String("wasmlane", "wasmlane", "the wasmlane command")
	ucxPath      = flag.String("ucx", "ucx_perftest", "the ucx_perftest command")
	filter       = flag.String("rows", "", "run only the rows whose names match this `regexp`")
	rounds       = flag.Int("rounds", 5, "runs of each tool for each row")
	runLength    = flag.Duration("duration", time.Second, "the length of one run")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context) error {
	chosen, err := choose(*filter)
	if err != nil {
		return err
	}
	if *rounds < 1 || *runLength <= 0 {
		return errors.New("-rounds and -duration must be more than 0")
	}
	if err := checkIsolated(); err != nil {
		return err
	}
	// The table comes last, in one piece, and holds whatever was measured before a failure.
	var results []result
	defer func() { printTable(os.Stdout, results) }()
	for _, r := range chosen {
		measured, err := compare(ctx, r)
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		results = append(results, measured)
	}
	return nil
}

func choose(filter string) ([]row, error) {
	match, err := regexp.Compile("(?i)" + filter)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !match.MatchString(r.name) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no row's name matches %q", filter)
	}
	return chosen, nil
}

// checkIsolated refuses to expose ucx_perftest's server, which listens on every
// interface and authenticates nobody.
func checkIsolated() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("ucx_perftest would listen on %s: use `make bench`, which makes a network namespace", i.Name)
		}
	}
	return nil
}

func compare(ctx context.Context, r row) (result, error) {
	measured := result{row: r}
	iterations, err := calibrateUCX(ctx, r)
	if err != nil {
		return measured, err
	}
	for round := range *rounds {
		ours, err := runOurs(ctx, r)
		if err != nil {
			return measured, err
		}
		peer, err := runUCX(ctx, r, iterations)
		if err != nil {
			return measured, err
		}
		measured.ours = append(measured.ours, r.metric.of(ours))
		measured.peer = append(measured.peer, r.metric.of(peer))
		log.Printf("%s, round %d: ours %.3f, UCX %.3f %s", r.name, round+1, r.metric.of(ours), r.metric.of(peer), r.metric.unit)
	}
	return measured, nil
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
