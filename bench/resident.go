package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// A resident is a tool that stays running and takes a test on each line of its input, because
// its start-up lasts several times as long as one of the sweep's runs. Between tests it sleeps.
type resident struct {
	cmds   []*exec.Cmd
	inputs []io.Writer
	// results is the output of the last command, which is the client.
	results *bufio.Reader
	stderr  []*bytes.Buffer
	kill    context.CancelFunc
	// heading is the first line of UCX's table.
	heading string
	// latest holds the latest run of each of UCX's tests.
	latest map[string]pace
}

// A pace is how many iterations of a size fill a run.
type pace struct {
	size       int
	iterations float64
}

// residents holds one for each tool and environment.
type residents map[string]*resident

func (all residents) prepare(_ context.Context, c contender, s setting) (runner, error) {
	return func(ctx context.Context) (measured sample, err error) {
		key, start, run := s.lane, (*resident).startOurs, (*resident).runOurs
		if c.tool == ucxPerftest {
			env, _ := splitUCX(s.lane, c.args)
			key, start, run = strings.Join(env, " "), (*resident).startUCX, (*resident).runUCX
		}
		r := all[key]
		if r == nil {
			r = &resident{latest: map[string]pace{}}
			all[key] = r
			ctx, r.kill = context.WithCancel(ctx)
		}
		defer time.AfterFunc(runLimit, r.kill).Stop()
		if r.cmds == nil {
			err = start(r, ctx, c, s)
		}
		if err == nil {
			measured, err = r.countingCPU(s, func(s setting) (sample, error) { return run(r, c, s) })
		}
		if err != nil { // The next run gets a new one.
			delete(all, key)
			err = fmt.Errorf("%v: %w\n%s", c, err, r.stop())
		}
		return measured, err
	}, nil
}

func (all residents) stop() {
	for _, r := range all {
		r.stop()
	}
}

// stop ends the processes, and returns their complaints.
func (r *resident) stop() (complaints string) {
	r.kill()
	for i, cmd := range r.cmds {
		_ = cmd.Wait() // It was killed.
		complaints += r.stderr[i].String()
	}
	return complaints
}

func (r *resident) launch(cmd *exec.Cmd, env []string, isClient bool) error {
	stderr := new(bytes.Buffer)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), env...), stderr, time.Second
	input, err := cmd.StdinPipe()
	if err == nil && isClient {
		var out io.Reader
		out, err = cmd.StdoutPipe()
		r.results = bufio.NewReader(out)
	}
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		r.cmds, r.inputs, r.stderr = append(r.cmds, cmd), append(r.inputs, input), append(r.stderr, stderr)
	}
	return err
}

func (r *resident) tell(format string, args ...any) error {
	_, err := fmt.Fprintf(io.MultiWriter(r.inputs...), format+"\n", args...)
	return err
}

func (r *resident) startOurs(ctx context.Context, _ contender, s setting) error {
	return r.launch(exec.CommandContext(ctx, *wasmlanePath, "perf", "script", "--json", "--lane", s.lane), nil, true)
}

func (r *resident) runOurs(c contender, s setting) (sample, error) {
	quota := fmt.Sprint("--duration ", *runLength)
	if s.messages > 0 {
		quota = fmt.Sprint("--iters ", s.messages)
	}
	if err := r.tell("%s --size %d %s", c.args, s.size, quota); err != nil {
		return sample{}, err
	}
	line, err := r.results.ReadBytes('\n')
	if err != nil {
		return sample{}, err
	}
	return parseJSON(line, s.lane)
}

// startUCX gives both sides a batch file, which they read a line at a time. The server closes its port once it has its client.
func (r *resident) startUCX(ctx context.Context, c contender, s setting) error {
	env, _ := splitUCX(s.lane, c.args)
	command := func(args string) *exec.Cmd {
		return exec.CommandContext(ctx, *ucxPath, strings.Fields(fmt.Sprintf("%s -p %d -f -v -b /dev/stdin", args, peerPort))...)
	}
	if err := r.launch(command("-c 0"), env, false); err != nil {
		return err
	}
	if err := awaitListening(ctx); err != nil {
		return err
	}
	return r.launch(command(ucxControlAddress+" -c 1"), env, true)
}

// ucxControlAddress is where ucx_perftest's own socket goes, and not the traffic that it measures.
// The Makefile turns off delayed acknowledgements there, for which each test would wait.
const ucxControlAddress = "127.0.0.9"

// runUCX takes its count of iterations from the test's latest run, which had a neighbouring size.
func (r *resident) runUCX(c contender, s setting) (sample, error) {
	_, options := splitUCX(s.lane, c.args)
	test := options[1]
	run := func(count float64) (sample, error) {
		iterations := max(int(count), windowFor(s.size))
		measured, err := sample{}, r.tell("test %s -s %d -n %d -w %d", strings.Join(options, " "), s.size, iterations, max(1, iterations/10))
		if err == nil {
			measured, err = r.readUCX()
		}
		r.latest[test] = pace{s.size, iterationsInRun(s, measured)}
		return measured, err
	}
	if s.messages > 0 {
		return run(float64(s.messages))
	}
	if _, known := r.latest[test]; !known {
		if _, err := run(min(2000, 32*mib/float64(s.size))); err != nil {
			return sample{}, err
		}
	}
	// Up to about a page, time hardly grows with size.
	const page = 4 * kib
	latest := r.latest[test]
	return run(latest.iterations * float64(latest.size+page) / float64(s.size+page))
}

func (r *resident) readUCX() (sample, error) {
	for logged := ""; ; {
		line, err := r.results.ReadString('\n')
		switch {
		case err != nil:
			return sample{}, errors.Join(err, errors.New(logged))
		case strings.HasPrefix(line, "test,"):
			return parseUCX(r.heading + line)
		case strings.HasPrefix(line, "stdin,"):
			r.heading = line
		default:
			logged += line
		}
	}
}
