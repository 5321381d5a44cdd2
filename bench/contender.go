package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/wasmlane/wasmlane/bench/internal/baseline"
	"github.com/wasmlane/wasmlane/bench/internal/role"
)

type tool int

const (
	wasmlane tool = iota
	ucxPerftest
	goBaseline
	openMPI
	perftest
	workload
	bareLoop
)

// A contender is one side of a comparison.
type contender struct {
	tool tool
	// args holds the test and its options; for UCX, after any NAME=value settings; for Open MPI, mpirun's options.
	args string
	// under is a command that all of its processes run under.
	under string
}

// nobody is the peer of a row that has none.
var nobody contender

// ours runs as a user would: unpinned, with its default wasm policy.
func ours(args string) contender   { return contender{tool: wasmlane, args: args} }
func ucx(args string) contender    { return contender{tool: ucxPerftest, args: args} }
func inGo(test string) contender   { return contender{tool: goBaseline, args: test} }
func mpi(options string) contender { return contender{tool: openMPI, args: options} }

func (c contender) runUnder(command string) contender {
	c.under = command
	return c
}

func (c contender) String() string {
	return fmt.Sprintf("%s `%s`", [...]string{"ours", "UCX", "Go", "Open MPI", "perftest", "ours", "a bare Go loop"}[c.tool], c.args)
}

// A runner measures one contender once.
type runner func(context.Context) (sample, error)

// afresh starts new processes for every run.
func afresh(ctx context.Context, c contender, s setting) (runner, error) {
	if c.tool == ucxPerftest {
		iterations, err := calibrateUCX(ctx, s, c.args)
		return func(ctx context.Context) (sample, error) { return runUCX(ctx, s, c.args, iterations) }, err
	}
	if c.tool == perftest {
		return func(ctx context.Context) (sample, error) { return runPerftest(ctx, s, c.args) }, nil
	}
	self, err := os.Executable()
	program, lane, env := []string{self}, baseline.Lane, []string{role.Variable + "=" + baseline.ClientRole}
	if c.tool == wasmlane {
		program, lane, env = []string{*wasmlanePath, "perf", "--json", "--lane", s.lane}, s.lane, nil
		if s.ranks > 0 {
			program = append([]string{*wasmlanePath, "run", "--no-labels", "-n", fmt.Sprint(s.ranks), "--"}, program...)
		}
	}
	args := strings.Fields(fmt.Sprintf("%s --size %d --duration %v", c.args, s.size, *runLength))
	if c.tool == openMPI {
		program, args, lane, env = openMPICommand(s, c.args), nil, s.lane, nil
	}
	words := slices.Concat(strings.Fields(c.under), program, args)
	return func(ctx context.Context) (sample, error) {
		ctx, cancel := context.WithTimeout(ctx, runLimit)
		defer cancel()
		cmd := exec.CommandContext(ctx, words[0], words[1:]...)
		cmd.Env = append(os.Environ(), env...)
		out, err := output(cmd)
		if err != nil {
			return sample{}, err
		}
		return parseJSON(out, lane)
	}, err
}

func parseJSON(out []byte, lane string) (sample, error) {
	var line baseline.Result
	if err := json.Unmarshal(out, &line); err != nil {
		return sample{}, fmt.Errorf("the result is %q: %w", out, err)
	}
	if line.Lane != lane {
		return sample{}, fmt.Errorf("the payload went by %q and not by %s", line.Lane, lane)
	}
	return sample{medianMicros: line.Median, messagesPerSecond: line.Messages}, nil
}
