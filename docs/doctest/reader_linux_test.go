package doctest

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience only keeps a hang from stalling the run. A step may have to compile Go's library for wasm.
const patience = 10 * time.Minute

// command is the built wasmlane, and environment is that of a reader who has installed it.
var (
	command     string
	environment []string
)

var testKey = "WASMLANE_KEY=" + strings.Repeat("5a", 32)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "wasmlane-doctest")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	command = filepath.Join(dir, "bin", "wasmlane")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", command, module+"/cmd/wasmlane").CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, out)
	}
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		log.Panic(err)
	}
	// The user's key file and cache of policies stay untouched, and nothing is downloaded.
	environment = append(os.Environ(), "PATH="+filepath.Dir(command)+":"+os.Getenv("PATH"),
		testKey, "XDG_CACHE_HOME="+dir, "GOCACHE="+strings.TrimSpace(string(goCache)),
		"TMPDIR="+dir, "GOPROXY=off", "GOWORK=off", "GOFLAGS=-buildvcs=false")
	m.Run()
}

// A reader follows one page, in an empty folder outside the checkout, and must run all of its sh blocks.
type reader struct {
	t      *testing.T
	unread []block
	// dir and exported are what earlier blocks have left in the shell.
	dir      string
	exported []string
	// address replaces each one on the page, so that nothing is reached but what the test has started.
	address string
}

func newReader(t *testing.T, p page) *reader {
	return &reader{t: t, unread: slices.Clone(p.blocks), dir: t.TempDir(), address: "127.0.0.1:0"}
}

var anAddress = regexp.MustCompile(`\b\d+(\.\d+){3}:\d+|HOST:PORT`)

// take returns the first unread block of a language that has the given words.
func (r *reader) take(language, words string) string {
	r.t.Helper()
	i := slices.IndexFunc(r.unread, func(b block) bool { return b.language == language && strings.Contains(b.text, words) })
	if i < 0 {
		r.t.Fatalf("the page has no further %s block with %q", language, words)
	}
	text := r.unread[i].text
	r.unread = slices.Delete(r.unread, i, i+1)
	return anAddress.ReplaceAllString(text, r.address)
}

func (r *reader) save(file, text string) {
	r.t.Helper()
	must(r.t, os.WriteFile(filepath.Join(r.dir, file), []byte(text), 0o666))
}

// run runs a block to its end, and returns its output.
func (r *reader) run(words string) string {
	r.t.Helper()
	return r.start(words).finish()
}

// start runs a block in a terminal of its own.
func (r *reader) start(words string) *terminal {
	r.t.Helper()
	return r.shell(r.take("sh", words))
}

// offline stands for the two steps that need more than this checkout and its dependencies.
// make test-install lets the go command fetch them.
var offline = strings.NewReplacer(
	"=../wasmlane", `="$checkout"`,
	"go mod tidy", `grep -q require go.mod || { sed -n '/^require (/,/^)/p' "$checkout/go.mod" >>go.mod; cp "$checkout/go.sum" .; `+
		"go mod edit -require "+module+"@v0.0.0; }",
)

func (r *reader) shell(script string) *terminal {
	r.t.Helper()
	output, err := os.Create(filepath.Join(r.t.TempDir(), "output"))
	must(r.t, err)
	defer output.Close()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	shell := exec.CommandContext(ctx, "sh", "-ec", offline.Replace(script))
	shell.Dir, shell.Env = r.dir, slices.Concat(environment, r.exported, []string{"checkout=" + root})
	shell.Stdout, shell.Stderr = output, output
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	term := &terminal{t: r.t, script: script, file: output.Name(), stop: cancel, ended: make(chan struct{})}
	must(r.t, shell.Start())
	go func() {
		term.err = shell.Wait()
		close(term.ended)
	}()
	r.t.Cleanup(term.close)
	return term
}

// export runs the lines that set variables, and keeps those for later blocks.
func (r *reader) export(script string) {
	r.t.Helper()
	r.exported = strings.Fields(r.shell(script + "\nenv | grep ^WASMLANE_").finish())
}

type terminal struct {
	t            *testing.T
	script, file string
	stop         func()
	// seen is how much of the output expect has passed.
	seen int
	// err is set when ended closes.
	err   error
	ended chan struct{}
}

func (term *terminal) output() string {
	text, err := os.ReadFile(term.file)
	must(term.t, err)
	return string(text)
}

func (term *terminal) fatal(problem string) {
	term.t.Helper()
	term.t.Fatalf("%s\n%s. Its output:\n%s", term.script, problem, term.output())
}

// expect waits for the next match, and returns its last group.
func (term *terminal) expect(pattern string) string {
	term.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for ended := false; ; {
		text := term.output()[term.seen:]
		if at := wanted.FindStringSubmatchIndex(text); at != nil {
			term.seen += at[1]
			return text[at[len(at)-2]:at[len(at)-1]]
		} else if ended {
			term.fatal(fmt.Sprintf("ended (%v) and never printed %s", term.err, pattern))
		}
		select {
		case <-term.ended:
			ended = true
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (term *terminal) finish() string {
	term.t.Helper()
	if <-term.ended; term.err != nil {
		term.fatal("failed: " + term.err.Error())
	}
	return term.output()
}

func (term *terminal) close() {
	term.stop()
	<-term.ended
}
