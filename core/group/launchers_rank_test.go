package group_test

import (
	"context"
	"fmt"
	"log"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/core/group"
)

// launchedVariable makes the test binary a rank that joins from its environment. It is "once" or "forever".
const launchedVariable = "GROUP_TEST_LAUNCHED"

func init() {
	if mode := os.Getenv(launchedVariable); mode != "" {
		if err := playLaunchedRank(context.Background(), mode == "forever"); err != nil {
			log.Fatal("failed: ", err)
		}
		os.Exit(0)
	}
}

func playLaunchedRank(ctx context.Context, forever bool) error {
	world, err := group.Join(ctx, group.Config{})
	if err != nil {
		return err
	}
	defer world.Close()
	g, err := world.Dup(ctx)
	if err != nil {
		return err
	}
	defer g.Close()
	if err := checkCollectives(ctx, g); err != nil {
		return err
	}
	lanes := map[string]bool{}
	for _, e := range g.Node().Endpoints() {
		for _, lane := range e.Snapshot().Lanes {
			if lane.BytesSent > 10_000 {
				lanes[fmt.Sprintf("%s,encrypted=%t", lane.Name, lane.Encrypted)] = true
			}
		}
	}
	fmt.Printf("rank %d of %d is right, by %v\n", g.Rank(), g.Size(), slices.Sorted(maps.Keys(lanes)))
	for err = g.Barrier(ctx); forever && err == nil; time.Sleep(10 * time.Millisecond) {
		err = g.Barrier(ctx)
	}
	return err
}

// checkCollectives runs a large allreduce, and an all-to-all, for which every pair must connect.
func checkCollectives(ctx context.Context, g *group.Group) error {
	rank, size := g.Rank(), g.Size()
	sums := make([]int64, 100_003)
	for i := range sums {
		sums[i] = int64(i * (rank + 1))
	}
	if err := group.Allreduce(ctx, g, sums, sums, group.Sum); err != nil {
		return err
	}
	for i, sum := range sums {
		if sum != int64(i*size*(size+1)/2) {
			return fmt.Errorf("sum %d is %d", i, sum)
		}
	}
	sent, received := make([]int64, size), make([]int64, size)
	for to := range sent {
		sent[to] = int64(rank*size + to)
	}
	if err := group.AllToAll(ctx, g, received, sent); err != nil {
		return err
	}
	for from, value := range received {
		if value != int64(from*size+rank) {
			return fmt.Errorf("rank %d sent %d", from, value)
		}
	}
	return nil
}

// A launched is a command whose last word is this binary, as a rank.
type launched struct {
	t    *testing.T
	cmd  *exec.Cmd
	file string
	wait func() error
}

// launchRank takes NAME=value settings, and then the words of a launcher if there is one.
func launchRank(t *testing.T, words ...string) *launched {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	l := &launched{t: t, file: filepath.Join(t.TempDir(), "output")}
	words = append(words, os.Args[0])
	settings := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	l.cmd = exec.CommandContext(ctx, words[settings], words[settings+1:]...)
	l.cmd.Env = slices.Concat(os.Environ(), []string{launchedVariable + "=once", "WASMLANE_KEY=" + strings.Repeat("5a", 32)}, words[:settings])
	output, err := os.Create(l.file)
	if err == nil {
		defer output.Close()
		l.cmd.Stdout, l.cmd.Stderr = output, output
		err = l.cmd.Start()
	}
	l.wait = sync.OnceValue(l.cmd.Wait)
	t.Cleanup(func() {
		cancel()
		_ = l.wait() // Whoever cares has looked.
	})
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func (l *launched) output() string {
	text, _ := os.ReadFile(l.file) // A missing file shows as missing output.
	return string(text)
}

func (l *launched) awaitOutput(text string) {
	l.t.Helper()
	for limit := time.Now().Add(time.Minute); !strings.Contains(l.output(), text); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			l.t.Fatalf("it never said %q:\n%s", text, l.output())
		}
	}
}

// wantRight waits for success, with a right result from each of these ranks.
func (l *launched) wantRight(size int, ranks ...int) {
	l.t.Helper()
	err := l.wait()
	for _, rank := range ranks {
		if err != nil || !strings.Contains(l.output(), fmt.Sprintf("rank %d of %d is right", rank, size)) {
			l.t.Fatalf("rank %d: %v\n%s", rank, err, l.output())
		}
	}
}

// The variables are torchrun's, and a listener stands where its agent's store would.
func TestLaunchedBesideTorchrunsStore(t *testing.T) {
	t.Parallel()
	agent, err := net.Listen("tcp", group.FreeMaster(t))
	if err != nil {
		t.Fatal(err)
	}
	defer agent.Close()
	const size = 3
	var ranks [size]*launched
	for rank := size - 1; rank >= 0; rank-- {
		ranks[rank] = launchRank(t, fmt.Sprint("RANK=", rank), fmt.Sprint("WORLD_SIZE=", size), "MASTER_ADDR=localhost",
			fmt.Sprint("MASTER_PORT=", agent.Addr().(*net.TCPAddr).Port), "TORCHELASTIC_RUN_ID=none", "TORCHELASTIC_USE_AGENT_STORE=True")
	}
	for rank, l := range ranks {
		l.wantRight(size, rank)
	}
}

func TestLaunchedJobsOnOnePortDoNotMix(t *testing.T) {
	t.Parallel()
	_, port, _ := strings.Cut(group.FreeMaster(t), ":")
	start := func(job string, rank int, timeout string) *launched {
		return launchRank(t, fmt.Sprint("RANK=", rank), "WORLD_SIZE=2", "MASTER_ADDR=127.0.0.1", "MASTER_PORT="+port,
			"WASMLANE_JOB_ID="+job, "WASMLANE_JOIN_TIMEOUT="+timeout)
	}
	first := start("first", 0, "1m")
	first.awaitOutput("rank 1")
	for _, l := range []*launched{start("second", 0, "1s"), start("second", 1, "1s")} {
		if err := l.wait(); err == nil || !regexp.MustCompile("failed: .*"+port).MatchString(l.output()) {
			t.Errorf("%v; want an error that names the port:\n%s", err, l.output())
		}
	}
	start("first", 1, "1m").wantRight(2, 1)
	first.wantRight(2, 0)
}
