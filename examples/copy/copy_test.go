//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins/stock"
)

// TestMain lets the test binary stand in for the example's.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_COPY_EXAMPLE") != "" {
		main()
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type process struct {
	*exec.Cmd
	stdout, stderr *bufio.Scanner
}

func start(t *testing.T, args ...string) process {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env = append(os.Environ(), "RUN_COPY_EXAMPLE=1", "WASMLANE_KEY="+strings.Repeat("5a", 32), "XDG_CACHE_HOME="+t.TempDir())
	pipe := func(open func() (io.ReadCloser, error)) *bufio.Scanner {
		r, err := open()
		must(t, err)
		return bufio.NewScanner(r)
	}
	p := process{cmd, pipe(cmd.StdoutPipe), pipe(cmd.StderrPipe)}
	must(t, cmd.Start())
	return p
}

// skipTo reads up to the first line that holds text, and returns what follows the text.
func skipTo(t *testing.T, lines *bufio.Scanner, text string) string {
	t.Helper()
	var last string
	for lines.Scan() {
		last = lines.Text()
		if _, rest, found := strings.Cut(last, text); found {
			return rest
		}
	}
	t.Fatalf("no line holds %q; the last was %q", text, last)
	return ""
}

func startReceiver(t *testing.T, dir string) (process, string) {
	receiver := start(t, "receive", "127.0.0.1:0", dir)
	return receiver, skipTo(t, receiver.stdout, "listening on ")
}

// describe maps each path beneath dir to its mode, and its checksum or target.
func describe(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		var contents []byte
		var target string
		if info.Mode().IsRegular() {
			contents, err = os.ReadFile(path)
		} else if !info.IsDir() {
			target, err = os.Readlink(path)
		}
		found[path[len(dir):]] = fmt.Sprintf("%v %x %s", info.Mode(), sha256.Sum256(contents), target)
		return err
	}))
	return found
}

// fill makes a folder with every kind of entry. Its listing is longer than a
// pipe holds, so a verbose sender cannot get past it until the test reads on.
func fill(t *testing.T, dir string, random *rand.ChaCha8) {
	deep := filepath.Join(dir, strings.Repeat(strings.Repeat("d", 200)+"/", 10))
	must(t, os.MkdirAll(deep, 0o755))
	for i := range 20 * os.Getpagesize() / 2000 {
		must(t, os.WriteFile(filepath.Join(deep, fmt.Sprint(i)), fmt.Append(nil, i), 0o644))
	}
	large := make([]byte, 3*pieceSize+17)
	_, _ = random.Read(large)
	must(t, os.WriteFile(filepath.Join(dir, "large"), large, 0o400))
	must(t, os.WriteFile(filepath.Join(dir, "empty \xff\n"), nil, 0o751))
	must(t, os.Mkdir(filepath.Join(dir, "empty folder"), 0o500))
	must(t, os.Symlink("large", filepath.Join(dir, "link")))
	must(t, os.Symlink("/nowhere", filepath.Join(dir, "dangling")))
}

func TestCopyWhileThePolicyIsReplaced(t *testing.T) {
	from, to, policy := t.TempDir(), filepath.Join(t.TempDir(), "new"), filepath.Join(t.TempDir(), "policy.wasm")
	random := rand.NewChaCha8([32]byte{})
	for _, part := range []string{"part1", "part2", "part3"} {
		fill(t, filepath.Join(from, part), random)
	}
	replacePolicy := func(name string) {
		wasm, err := stock.Wasm(name)
		must(t, err)
		must(t, os.WriteFile(policy+".new", wasm, 0o600))
		must(t, os.Rename(policy+".new", policy))
	}

	replacePolicy(stock.PreferSHM)
	receiver, addr := startReceiver(t, to)
	sender := start(t, "-v", "-policy", policy, "send", addr, from)
	skipTo(t, sender.stderr, "sending on shm")
	skipTo(t, sender.stdout, "part1")
	replacePolicy(stock.PreferTCP)
	skipTo(t, sender.stderr, "sending on tcp")
	skipTo(t, sender.stdout, "part2")
	replacePolicy(stock.PreferSHM)
	skipTo(t, sender.stderr, "sending on shm")
	skipTo(t, sender.stdout, "part3/link")
	t.Log(skipTo(t, sender.stderr, "copied"))
	must(t, sender.Wait())
	must(t, receiver.Wait())

	if got, want := describe(t, to), describe(t, from); !maps.Equal(got, want) {
		t.Errorf("the copy, of %d entries, differs from the original, of %d", len(got), len(want))
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(from, "file"), []byte("new"), 0o600))
	must(t, os.WriteFile(filepath.Join(to, "file"), []byte("old"), 0o600))
	before := describe(t, to)
	receiver, addr := startReceiver(t, to)
	for _, p := range []process{start(t, "send", addr, from), receiver} {
		skipTo(t, p.stderr, "file exists")
		if p.Wait() == nil {
			t.Errorf("%s succeeded", p.Args[1])
		}
	}
	if !maps.Equal(describe(t, to), before) {
		t.Error("the file was changed")
	}
}

func TestPathsStayInside(t *testing.T) {
	outside := t.TempDir()
	must(t, os.Mkdir(filepath.Join(outside, "inside"), 0o700))
	root, err := os.OpenRoot(filepath.Join(outside, "inside"))
	must(t, err)
	defer root.Close()
	copied := tree{root: root}
	header := func(mode fs.FileMode) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(mode)) }
	must(t, copied.entry(header(fs.ModeSymlink), "link\x00"+outside))

	for _, path := range []string{"../escaped", "link/escaped", filepath.Join(outside, "escaped")} {
		for _, mode := range []fs.FileMode{0o600, fs.ModeDir | 0o700, fs.ModeSymlink} {
			if copied.entry(header(mode), path+"\x00target") == nil {
				t.Errorf("%v %s was accepted", mode, path)
			}
		}
	}
	if found := describe(t, outside); len(found) != 2 {
		t.Errorf("want only the folder and its link, got %v", found)
	}
}
