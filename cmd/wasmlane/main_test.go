//go:build linux

package main

import (
	"bytes"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins/stock"
)

// deadline is generous: it only keeps a hang from stalling the whole run.
const deadline = 2 * time.Minute

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "wasmlane-test")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "wasmlane")
	mustRun("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", binary, ".")
	// The tests have a cache of compiled policies to themselves, but share the user's Go cache.
	cache, goCache := filepath.Join(dir, "cache"), strings.TrimSpace(mustRun("go", "env", "GOCACHE"))
	for name, value := range map[string]string{"WASMLANE_KEY": strings.Repeat("5a", 32), "XDG_CACHE_HOME": cache, "GOCACHE": goCache} {
		if err := os.Setenv(name, value); err != nil {
			log.Panic(err)
		}
	}
	// Otherwise all the processes that start together would compile these.
	for _, name := range []string{stock.Default, stock.PreferTCP, stock.PreferSHM} {
		mustRun(binary, "plugin", "check", "stock:"+name)
	}
	if _, err := os.Stat(filepath.Join(cache, "wasmlane")); err != nil {
		log.Panicf("compiled policies are not cached: %v", err)
	}
	// Most tests only wait for a process. The command line is parsed later, and so overrides this.
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Panic(err)
	}
	m.Run()
}

func mustRun(name string, args ...string) string {
	cmd := exec.Command(name, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		log.Panicf("%v: %v", cmd, err)
	}
	return string(out)
}

// A transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// A process is a run of the real command, in a process group of its own.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr transcript
	// seen is how much of stdout expect has passed.
	seen int
	// gone is closed once the command and its peer process have both ended:
	// the peer inherits standard error, and Wait reads that to its end.
	gone chan struct{}
}

// A shell gives processes a folder, variables and input, which parallel tests cannot set for themselves.
type shell struct {
	t     *testing.T
	dir   string
	env   []string
	input string
}

func withEnv(t *testing.T, variables ...string) shell { return shell{t: t, env: variables} }

func (s shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s shell) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), name, args...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), s.env...)
	if s.input != "" {
		cmd.Stdin = strings.NewReader(s.input)
	}
	return cmd
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	return shell{t: t}.start(args...)
}

func (s shell) start(args ...string) *process {
	t := s.t
	t.Helper()
	p := &process{t: t, cmd: s.command(binary, args...), gone: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.cmd.Cancel = func() error { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // wait looks at the status.
		close(p.gone)
	}()
	return p
}

func (p *process) fatal(problem string) {
	p.t.Helper()
	p.t.Fatalf("%q: %s\nstdout:\n%s\nstderr:\n%s", p.cmd.Args[1:], problem, &p.stdout, &p.stderr)
}

// expect waits for the next match in standard output, and returns its last group.
func (p *process) expect(pattern string) string {
	p.t.Helper()
	return p.expectIn(&p.stdout, &p.seen, pattern)
}

func (p *process) expectIn(output *transcript, seen *int, pattern string) string {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for limit, ended := time.After(deadline), false; ; {
		text := output.String()[*seen:]
		if at := wanted.FindStringSubmatchIndex(text); at != nil {
			*seen += at[1]
			return text[at[len(at)-2]:at[len(at)-1]]
		} else if ended {
			p.fatal("it never printed " + pattern)
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-p.gone:
			ended = true
		case <-limit:
			ended = true
		}
	}
}

func (p *process) signal(pid int, signal syscall.Signal) {
	p.t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		p.fatal(err.Error())
	}
}

// wait checks the exit status, which is -1 after a fatal signal, and that no process is left.
func (p *process) wait(status int) *process {
	p.t.Helper()
	select {
	case <-p.gone:
	case <-time.After(deadline):
		p.fatal("it or its peer process is still running")
	}
	if p.cmd.ProcessState.ExitCode() != status {
		p.fatal("unexpected " + p.cmd.ProcessState.String())
	}
	return p
}

// fails waits for a failure whose message holds cause.
func (p *process) fails(cause string) *process {
	p.t.Helper()
	if !strings.Contains(p.wait(1).stderr.String(), cause) {
		p.fatal("the error does not mention " + cause)
	}
	return p
}

// writePolicy replaces the file at path with a stock policy.
func writePolicy(t *testing.T, path, name string) string {
	t.Helper()
	wasm, err := stock.Wasm(name)
	if err == nil {
		err = os.WriteFile(path, wasm, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadArguments(t *testing.T) {
	t.Parallel()
	for args, cause := range map[string]string{
		"nonsense":                            "unknown command",
		"dmeo":                                "the nearest is demo",
		"help plugin biuld":                   "the nearest is build",
		"demo -duration 3s":                   "--duration",
		"demo --policy adaptive":              "stock:adaptive",
		"demo extra":                          "extra",
		"demo --duration 5":                   "unit",
		"demo --duration -1s":                 "--duration",
		"demo --policy absent.wasm":           "absent.wasm",
		"demo --policy main.go":               "main.go",
		"perf":                                "am_lat, am_bw",
		"perf nonsense":                       "unknown test",
		"perf tag_bw --batch 2":               "only am_bw",
		"perf tag_lat --window 2":             "--senders",
		"perf stream_bw --window 2":           "flow control",
		"perf stream_lat --size 0":            "at least 1",
		"perf fadd --size 64":                 "8 bytes",
		"perf am_bw --nonsense":               "--nonsense",
		"perf am_bw --size 2g":                "limit",
		"perf am_bw --size lots":              "--size",
		"perf am_bw --lane udp":               "shm, tcp",
		"perf am_bw --lane verbs":             "-tags verbs",
		"perf am_bw --senders 0":              "--senders",
		"perf am_bw --iters 5 --duration 1s":  "iters",
		"perf am_bw --duration 0":             "more than 0",
		"perf am_bw --size 1g --senders 1000": "buffers",
		"perf am_bw --policy absent.wasm":     "absent.wasm",
		"perf am_bw --policy main.go":         "main.go",
		"perf am_bw --connect 127.0.0.1":      "port",
		"perf am_lat --batch 8":               "--batch",
		"perf serve":                          "listen",
		"perf serve --listen 127.0.0.1:99999": "port",
	} {
		start(t, strings.Fields(args)...).fails(cause)
	}
}
