package core

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/recording"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

func steerableWasm(t *testing.T) []byte { return testWasm(t, "steerable") }

func steering(lane, act string) PolicyOption {
	return WithParams(map[string]string{"lane": lane, "act": act})
}

func loadSteerable(t *testing.T, n *Node, options ...PolicyOption) {
	t.Helper()
	must(t, n.LoadPolicy(soon(t), steerableWasm(t), options...))
}

func wantPlan(t *testing.T, e *Endpoint, ordered, by string) {
	t.Helper()
	if s := e.Snapshot(); s.Plan.Ordered != ordered || s.PlannedBy != by {
		t.Fatalf("plan %+v by %s, want %s by %s", s.Plan, s.PlannedBy, ordered, by)
	}
}

func wantOutcomes(t *testing.T, n *Node, want ...plugins.Outcome) []plugins.Change {
	t.Helper()
	history := n.Snapshot().Rollout.History
	if !slices.EqualFunc(history, want, func(c plugins.Change, o plugins.Outcome) bool { return c.Outcome == o }) {
		t.Fatalf("history %+v, want %v", history, want)
	}
	return history
}

func awaitRollback(t *testing.T, events <-chan Event, reason string) {
	t.Helper()
	for {
		if event := receive(t, events); event.Kind == EventRollback {
			wantError(t, event.Err, reason)
			return
		} else if event.Kind == "" {
			t.Fatal("nothing was rolled back")
		}
	}
}

// pairOnSHM returns a pair whose lanes have settled.
func pairOnSHM(t *testing.T, client, server Config) pair {
	p := connect(t, client, server)
	awaitOrdered(t, p.out, "shm")
	awaitLanes(t, p.out, 2)
	return p
}

func TestParamsStateAndOutput(t *testing.T) {
	t.Parallel()
	p := pairOnSHM(t, Config{}, Config{})
	loadSteerable(t, p.client, steering("shm", ""))
	loadSteerable(t, p.client, steering("tcp", ""))
	wantError(t, p.client.LoadPolicy(soon(t), steerableWasm(t), steering("pigeon", "")), "no such lane")

	wantPlan(t, p.out, "tcp/lo", "steerable")
	s := p.client.Snapshot()
	if reason := s.Endpoints[0].Plan.Reason; reason != "shm tcp" {
		t.Errorf("the state that was handed over: %q", reason)
	}
	if policy := s.Policy; policy.Params["lane"] != "tcp" || policy.Counters["asked"] == 0 || !slices.Equal(policy.Logs, []string{"started after steerable"}) {
		t.Errorf("%+v", policy)
	}
	if refusal := wantOutcomes(t, p.client, plugins.Loaded, plugins.Loaded, plugins.Refused)[2]; refusal.Hash != s.Policy.Hash ||
		refusal.Source != "LoadPolicy" || refusal.Time.IsZero() || !strings.Contains(refusal.Reason, "no such lane") {
		t.Errorf("%+v", refusal)
	}

	must(t, p.client.RollBackPolicy())
	wantPlan(t, p.out, "shm", "steerable")
	must(t, p.client.RollBackPolicy())
	wantPlan(t, p.out, "shm", "built-in")
	wantError(t, p.client.RollBackPolicy(), "nothing to roll back")
}

func TestShadowIsShownAndNotApplied(t *testing.T) {
	t.Parallel()
	p := pairOnSHM(t, Config{PolicyInterval: 10 * time.Millisecond}, Config{})
	l, f := newLedger(p.server), startFlood(t.Context(), p.out, 1, 0)
	changes := p.out.Snapshot().LaneChanges
	loadSteerable(t, p.client, steering("tcp", ""), AsShadow())
	var shadow *plugins.Comparison
	eventually(t, "a differing reconfigure", func() bool {
		shadow = p.client.Snapshot().Rollout.Candidate.Shadow
		return slices.ContainsFunc(shadow.Differences, func(d plugins.Difference) bool { return d.Hook == "reconfigure" })
	})
	if d := shadow.Differences[0]; !strings.HasPrefix(d.Live, "shm") || !strings.HasPrefix(d.Candidate, "tcp/lo") || d.About != "endpoint 1 to server" {
		t.Errorf("%+v", d)
	}
	if wantPlan(t, p.out, "shm", "built-in"); p.out.Snapshot().LaneChanges != changes {
		t.Error("the shadow moved the traffic")
	}
	must(t, p.client.PromotePolicy())
	wantPlan(t, p.out, "tcp/lo", "steerable")
	wantOutcomes(t, p.client, plugins.Shadow, plugins.Promoted)
	wantError(t, p.client.PromotePolicy(), "no candidate")
	l.settle(t, f.stop(t))
}

func TestCanaryGovernsItsShare(t *testing.T) {
	t.Parallel()
	client, address := openNode(t, Config{Lanes: []string{"tcp"}}), listen(t, openNode(t, Config{}))
	for range 20 {
		dial(t, client, address)
	}
	governed := func() (ids []uint64) {
		for _, e := range client.Snapshot().Endpoints {
			if e.PlannedBy == "steerable" {
				ids = append(ids, e.ID)
			}
		}
		return ids
	}
	loadSteerable(t, client, AsCanary(25))
	quarter := governed()
	loadSteerable(t, client, AsCanary(50))
	half := governed()
	if len(quarter) != 5 || len(half) != 10 || slices.ContainsFunc(quarter, func(id uint64) bool { return !slices.Contains(half, id) }) {
		t.Fatalf("a quarter is %v, and half is %v", quarter, half)
	}
	if must(t, client.RollBackPolicy()); governed() != nil {
		t.Fatalf("after the rollback it governs %v", governed())
	}
	loadSteerable(t, client, AsCanary(25))
	if must(t, client.PromotePolicy()); len(governed()) != 20 {
		t.Fatalf("after its promotion it governs %v", governed())
	}
	wantOutcomes(t, client, plugins.Canary, plugins.Replaced, plugins.Canary, plugins.RolledBack, plugins.Canary, plugins.Promoted)
}

func TestRisingErrorsRollAWatchedPolicyBack(t *testing.T) {
	t.Parallel()
	var log logBook
	p := pairOnSHM(t, Config{PolicyInterval: time.Hour, Logger: log.logger()}, Config{})
	// The server stands for a job that suffers when its requests come by TCP.
	p.server.HandleCall("work", func(context.Context, Call) ([]byte, error) {
		if p.out.Snapshot().Plan.Ordered != "shm" {
			return nil, WithClass(Temporary, errors.New("too late"))
		}
		return nil, nil
	})
	// The test makes the ticks, so that each has a call in it however slow the machine is.
	tick := func(count int) {
		for range count {
			_, _ = p.out.Call(soon(t), "work", nil) // The node counts the failures.
			p.client.reviewPolicy(p.client.Endpoints())
		}
	}
	file, tcp := filepath.Join(t.TempDir(), "policy.wasm"), stockWasm(t, stock.PreferTCP)
	put := func(wasm []byte) {
		must(t, os.WriteFile(file+".new", wasm, 0o600))
		must(t, os.Rename(file+".new", file))
	}
	put(stockWasm(t, stock.Default))
	must(t, p.client.WatchPolicy(file))
	tick(5)

	events := p.client.Events(soon(t))
	put(tcp)
	awaitOrdered(t, p.out, "tcp/lo")
	tick(10)
	awaitRollback(t, events, "errors rose")
	awaitOrdered(t, p.out, "shm")
	eventually(t, "the log line", func() bool { return log.count("policy prefer-tcp was rolled back to default: errors rose") == 1 })

	must(t, os.Remove(file))
	eventually(t, "the file to be missed", func() bool { return recorded(p.client, "watch policy") > 0 })
	put(tcp)
	time.Sleep(200 * time.Millisecond) // A load would have begun by now, and come before the next.
	put(steerableWasm(t))
	eventually(t, "the next version", func() bool { return p.client.Snapshot().Policy.Name == "steerable" })
	wantOutcomes(t, p.client, plugins.Loaded, plugins.Loaded, plugins.RolledBack, plugins.Loaded)
}

func TestRecordingReplays(t *testing.T) {
	t.Parallel()
	p := pairOnSHM(t, Config{PolicyInterval: 10 * time.Millisecond}, Config{})
	loadSteerable(t, p.client, steering("shm", ""))
	l, f := newLedger(p.server), startFlood(t.Context(), p.out, 1, 0)
	const limit = 8 << 10
	file, err := p.client.RecordPolicy(soon(t), limit)
	must(t, err)
	l.settle(t, f.stop(t))
	r, err := recording.Read(file)
	must(t, err)
	if len(file) > limit || !r.Full || r.Damage != "" || r.Count < 5 || r.Node != "client" {
		t.Fatalf("%d bytes: %d decisions of %s, full %v, damage %q", len(file), r.Count, r.Node, r.Full, r.Damage)
	}
	for lane, differing := range map[string]int{"shm": 0, "tcp": r.Count} {
		host := plugins.NewHost(plugins.Options{Logger: p.client.config.Logger})
		defer host.Close()
		must(t, host.Load(soon(t), steerableWasm(t), "test", steering(lane, "")))
		c, err := host.Replay(soon(t), r, 2)
		if must(t, err); c.Asked != uint64(r.Count) || c.Differed != uint64(differing) || len(c.Differences) != min(differing, 2) {
			t.Errorf("with %s: %+v", lane, c)
		}
	}
	_, err = p.client.RecordPolicy(soon(t), 1<<30)
	wantError(t, err, "1 KiB to 64 MiB")
}
