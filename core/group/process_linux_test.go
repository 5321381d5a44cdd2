package group

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// An actor is a rank in a process of its own, which has only its environment to go by.
type actor struct {
	ctx   context.Context
	input *bufio.Scanner
	node  *core.Node
	g     *Group
}

var steps = map[string]func(*actor) error{
	"join": func(a *actor) (err error) {
		a.g, err = Join(a.ctx, Config{Node: a.node})
		return err
	},
	"dup": func(a *actor) (err error) {
		a.g, err = a.g.Dup(a.ctx)
		return err
	},
	"sum":   func(a *actor) error { return a.sum(1) },
	"large": func(a *actor) error { return a.sum(1 << 18) },
	"many": func(a *actor) (err error) {
		for i := 0; i < 200 && err == nil; i++ {
			err = a.sum(1)
		}
		return err
	},
	// survive sums until the group fails, and goes on with what is left.
	"survive": func(a *actor) (err error) {
		for err = a.sum(1 << 18); err == nil; {
			err = a.sum(1 << 18)
		}
		fmt.Println("failed:", err)
		if a.g, err = a.g.Shrink(a.ctx); err == nil {
			fmt.Printf("survivors: %v\n", a.g.members)
		}
		return err
	},
	"close": func(a *actor) error { return a.g.Close() },
	"wait": func(a *actor) error {
		fmt.Println("waiting")
		a.input.Scan()
		return nil
	},
	"die": func(*actor) error { return syscall.Kill(os.Getpid(), syscall.SIGKILL) },
	"stop": func(a *actor) error {
		return errors.Join(syscall.Kill(os.Getpid(), syscall.SIGSTOP), sleep(time.Second))
	},
	// A file may have no length, and so neither may shared memory.
	"no-memory": func(*actor) error { return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{}) },
	// announce reports each change in who is missing.
	"announce": func(a *actor) (err error) {
		a.node, err = core.Open(core.Config{})
		go func() {
			for last := []int{}; sleep(5*time.Millisecond) == nil; {
				if groups := a.node.Snapshot().Groups; len(groups) > 0 && !slices.Equal(last, groups[0].WaitingFor) {
					last = groups[0].WaitingFor
					fmt.Println("missing:", last)
				}
			}
		}()
		return err
	},
	"lanes": func(a *actor) error {
		for _, e := range a.g.Node().Snapshot().Endpoints {
			fmt.Println("lane:", e.Plan.Ordered)
		}
		return nil
	},
}

func sleep(d time.Duration) error {
	time.Sleep(d)
	return nil
}

func (a *actor) sum(length int) error {
	data := slices.Repeat([]float32{1}, length)
	err := Allreduce(a.ctx, a.g, data, data, Sum)
	if err == nil && (slices.Min(data) != float32(a.g.Size()) || slices.Max(data) != data[0]) {
		err = errors.New("the sum is wrong")
	}
	return err
}

// play runs the steps of a script. As most programs do, it exits at the first error, without closing anything.
func play(script string) int {
	a := &actor{ctx: context.Background(), input: bufio.NewScanner(os.Stdin)}
	for _, step := range strings.Fields(script) {
		if err := steps[step](a); err != nil {
			fmt.Println("error:", err)
			return 1
		}
	}
	return 0
}

// An ensemble is the processes of one job.
type ensemble struct {
	t           testing.TB
	environment []string
	wrapper     []string
}

func newEnsemble(t testing.TB, size int, settings ...string) *ensemble {
	host, port, _ := net.SplitHostPort(freeMaster(t))
	return &ensemble{t: t, environment: slices.Concat(os.Environ(), []string{
		fmt.Sprint("WORLD_SIZE=", size), "MASTER_ADDR=" + host, "MASTER_PORT=" + port, "WASMLANE_JOIN_TIMEOUT=60s", "GORACE=atexit_sleep_ms=0",
	}, settings)}
}

type process struct {
	*exec.Cmd
	t           testing.TB
	input       io.Writer
	output, log logBook
	exited      chan struct{}
}

func (e *ensemble) start(rank int, script string) *process {
	self, err := os.Executable()
	must(e.t, err)
	command := append(slices.Clone(e.wrapper), self)
	p := &process{Cmd: exec.Command(command[0], command[1:]...), t: e.t, exited: make(chan struct{})}
	p.Env = slices.Concat(e.environment, []string{fmt.Sprint("RANK=", rank), scriptVariable + "=" + script})
	p.Stdout, p.Stderr, p.SysProcAttr = &p.output, &p.log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p.input, err = p.StdinPipe()
	must(e.t, err)
	must(e.t, p.Start())
	go func() {
		_ = p.Wait() // ProcessState has the outcome.
		close(p.exited)
	}()
	e.t.Cleanup(func() {
		if p.kill(); e.t.Failed() {
			e.t.Logf("rank %d wrote:\n%s%s", rank, &p.output, &p.log)
		}
	})
	return p
}

// startAll gives every rank one script but for the odd one out, which is not started if its own is empty.
func (e *ensemble) startAll(size int, script string, odd int, oddScript string) (others []*process, oddOne *process) {
	for rank := range size {
		if rank != odd {
			others = append(others, e.start(rank, script))
		} else if oddScript != "" {
			oddOne = e.start(rank, oddScript)
		}
	}
	return others, oddOne
}

// release lets processes go on from a wait, once all have come to it.
func release(processes ...*process) {
	for _, p := range processes {
		p.output.await(p.t, "waiting")
	}
	for _, p := range processes {
		fmt.Fprintln(p.input)
	}
}

func (p *process) kill() {
	_ = p.Process.Kill() // It may have exited.
	<-p.exited
}

// outcome waits for the process to exit, and returns the line that begins with prefix, less that.
func (p *process) outcome(prefix string) string {
	p.t.Helper()
	if !within(patience, p.exited) {
		p.t.Fatal("a rank hangs")
	}
	_, line, _ := strings.Cut(p.output.String(), prefix)
	line, _, _ = strings.Cut(line, "\n")
	return line
}

func wantSuccess(processes ...*process) {
	for _, p := range processes {
		p.t.Helper()
		if failure := p.outcome("error: "); !p.ProcessState.Success() {
			p.t.Errorf("a rank ended with %v: %s", p.ProcessState, failure)
		}
	}
}

// wantFailure checks that every process printed a line with the prefix that says text, and names the culprit alone.
func wantFailure(processes []*process, prefix, text string, culprit int) {
	for _, p := range processes {
		p.t.Helper()
		line := p.outcome(prefix)
		if wantNamed(p.t, line, culprit); !strings.Contains(line, text) {
			p.t.Errorf("got %q, want it to say %q", line, text)
		}
	}
}

func (p *process) wantKilled() {
	p.t.Helper()
	if p.outcome(""); p.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		p.t.Errorf("the victim ended with %v", p.ProcessState)
	}
}
