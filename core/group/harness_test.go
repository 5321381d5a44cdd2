package group

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/internal/logtest"
)

func TestMain(m *testing.M) {
	if script := os.Getenv(scriptVariable); script != "" {
		os.Exit(play(script))
	}
	if err := os.Setenv("WASMLANE_KEY", strings.Repeat("07", core.KeySize)); err != nil {
		panic(err)
	}
	// The parallel tests wait for timeouts, so more can run than there are cores. The command line overrules this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// scriptVariable makes the test binary a rank; see play.
const scriptVariable = "GROUP_TEST_SCRIPT"

// patience is the deadline for anything that should happen promptly.
const patience = 60 * time.Second

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func soon(t testing.TB) context.Context { return after(t, patience) }

func after(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	t.Cleanup(cancel)
	return ctx
}

// deadlineOnce returns a context whose deadline passes once something has happened, however long that takes.
func deadlineOnce(t testing.TB, happened func() bool) context.Context {
	ctx, pass := context.WithCancel(soon(t))
	go func() {
		defer pass()
		for !happened() && !within(2*time.Millisecond, ctx.Done()) {
			continue
		}
	}()
	return passing{ctx}
}

type passing struct{ context.Context }

func (p passing) Err() error {
	if p.Context.Err() == nil {
		return nil
	}
	return context.DeadlineExceeded
}

// waiting reports whether each group is in a collective that has stood still for a tick.
func waiting(groups ...*Group) func() bool {
	return func() bool {
		return !slices.ContainsFunc(groups, func(g *Group) bool { return len(g.snapshot().WaitingFor) == 0 })
	}
}

func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

var mentioned = regexp.MustCompile(`rank (\d+)`)

// wantNamed checks that a message names these ranks and no other.
func wantNamed(t testing.TB, text string, ranks ...int) {
	t.Helper()
	var named []int
	for _, match := range mentioned.FindAllStringSubmatch(text, -1) {
		rank, _ := strconv.Atoi(match[1])
		named = append(named, rank)
	}
	if slices.Sort(named); !slices.Equal(slices.Compact(named), ranks) {
		t.Errorf("got %q, want it to name ranks %v", text, ranks)
	}
}

func wantError(t testing.TB, err, cause error, text string) {
	t.Helper()
	if !errors.Is(err, cause) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q that says %q", err, cause, text)
	}
}

// wantBlame checks an error's cause, and that its text and its Ranks name these ranks.
func wantBlame(t testing.TB, err, cause error, ranks ...int) {
	t.Helper()
	failed, ok := errors.AsType[*Error](err)
	if !ok || !errors.Is(err, cause) || !slices.Equal(slices.Sorted(slices.Values(failed.Ranks)), ranks) {
		t.Errorf("got %v, want %q for ranks %v", err, cause, ranks)
		return
	}
	wantNamed(t, err.Error(), ranks...)
}

// freeMaster picks a port below those that the system hands out, which a rank's own listener could take first.
// The port after it is free too. Holding the UDP port of that number keeps other tests, in any process, from both.
func freeMaster(t testing.TB) string {
	t.Helper()
	free := func(port int) bool {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && l.Close() == nil
	}
	for range 1000 {
		port := 10000 + 2*rand.IntN(4000)
		if held, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			t.Cleanup(func() { held.Close() })
			if free(port) && free(port+1) {
				return held.LocalAddr().String()
			}
		}
	}
	t.Fatal("no port is free")
	return ""
}

// FreeMaster is freeMaster for package group_test.
var FreeMaster = freeMaster

var quiet = slog.New(slog.DiscardHandler)

// configs returns the settings of a local job, as adjusted.
func configs(t testing.TB, size int, adjustments ...func(*Config)) []Config {
	all, master := make([]Config, size), freeMaster(t)
	for rank := range all {
		all[rank] = Config{Rank: rank, Size: size, Master: master, JoinTimeout: patience, Logger: quiet}
		for _, adjust := range adjustments {
			adjust(&all[rank])
		}
	}
	return all
}

func onNode(t testing.TB, config core.Config) func(*Config) {
	return func(c *Config) {
		config.Logger = c.Logger
		node, err := core.Open(config)
		must(t, err)
		t.Cleanup(func() { node.Close() })
		c.Node = node
	}
}

func overTCP(t testing.TB) func(*Config) { return onNode(t, core.Config{Lanes: []string{"tcp"}}) }

// each runs f for every item at once, and returns the errors in the same order.
func each[T any](items []T, f func(T) error) []error {
	errs := make([]error, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { errs[i] = f(item) })
	}
	all.Wait()
	return errs
}

func all[T any](t testing.TB, items []T, f func(T) error) {
	t.Helper()
	must(t, errors.Join(each(items, f)...))
}

// derive returns what f makes of each item, all at once. The test closes the groups.
func derive[T any](t testing.TB, items []T, f func(T) (*Group, error)) []*Group {
	t.Helper()
	groups := make([]*Group, len(items))
	indexes := make([]int, len(items))
	for i := range indexes {
		indexes[i] = i
	}
	t.Cleanup(func() {
		all(t, slices.DeleteFunc(slices.Clone(groups), func(g *Group) bool { return g == nil }), (*Group).Close)
	})
	all(t, indexes, func(i int) (err error) {
		groups[i], err = f(items[i])
		return err
	})
	return slices.Clone(groups)
}

func joinAll(t testing.TB, configs []Config) []*Group {
	t.Helper()
	return derive(t, configs, func(c Config) (*Group, error) { return Join(soon(t), c) })
}

func newWorld(t testing.TB, size int, adjustments ...func(*Config)) []*Group {
	t.Helper()
	return joinAll(t, configs(t, size, adjustments...))
}

func without[T any](items []T, index int) []T {
	return slices.Delete(slices.Clone(items), index, index+1)
}

// checkSum has a group add up its members' numbers in the job.
func checkSum(ctx context.Context, g *Group, want int) error {
	sum := []int{g.JobRank(g.Rank())}
	if err := Allreduce(ctx, g, sum, sum, Sum); err != nil || sum[0] == want {
		return err
	}
	return fmt.Errorf("group %s: the sum is %d, want %d", g.Name(), sum[0], want)
}

// A logBook collects a log.
type logBook struct{ logtest.Buffer }

func (b *logBook) attach(c *Config) { c.Logger = slog.New(slog.NewTextHandler(b, nil)) }

func (b *logBook) await(t testing.TB, text string) {
	t.Helper()
	eventually(t, "the log to say "+text, func() bool { return strings.Contains(b.String(), text) })
}
