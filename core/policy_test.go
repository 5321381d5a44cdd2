package core

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins/stock"
)

func TestSwappingSelectMovesTraffic(t *testing.T) {
	t.Parallel()
	p := pairOnSHM(t, Config{}, Config{})
	l, f := newLedger(p.server), startFlood(t.Context(), p.out, 3, 0)
	f.advance(t)
	events := p.client.Events(soon(t))
	must(t, p.client.LoadPolicy(soon(t), stockWasm(t, stock.PreferTCP)))
	if s := p.out.Snapshot(); s.Plan.Ordered != "tcp/lo" || s.PlannedBy != "prefer-tcp" {
		t.Fatalf("plan %+v by %s", s.Plan, s.PlannedBy)
	}
	if policy, plan := receive(t, events), receive(t, events); policy.Text != "prefer-tcp" || plan.Kind != EventPlan || plan.Lane != "tcp/lo" {
		t.Errorf("events: %+v, %+v", policy, plan)
	}
	shm, tcp := laneOf(p.out, "shm").BytesSent, laneOf(p.out, "tcp").BytesSent
	eventually(t, "traffic on tcp", func() bool { return laneOf(p.out, "tcp").BytesSent > tcp+4<<20 })
	if more := laneOf(p.out, "shm").BytesSent - shm; more != 0 {
		t.Errorf("%d more bytes went by shm", more)
	}

	wantError(t, p.client.LoadPolicy(soon(t), []byte("not wasm")), "load policy")
	if name := p.client.Snapshot().Policy.Name; name != "prefer-tcp" {
		t.Errorf("after a refusal the policy is %q", name)
	}
	l.settle(t, f.stop(t))
}

func TestSwappingRetryChangesWhatAFailureLeadsTo(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{})
	l, f := newLedger(p.server), startFlood(t.Context(), p.out, 3, 0)
	awaitOrdered(t, p.out, "shm")
	cut(p.out)
	eventually(t, "shm to come back", func() bool { s := laneOf(p.out, "shm"); return s.Failures == 1 && s.State == LaneUp })
	awaitOrdered(t, p.out, "shm")

	must(t, p.client.LoadPolicy(soon(t), testWasm(t, "bysize"), WithParams(map[string]string{"retry": "never"})))
	cut(p.out)
	eventually(t, "shm to be given up", func() bool { return laneOf(p.out, "shm").State == LaneRejected })
	awaitOrdered(t, p.out, "tcp/lo")
	f.advance(t)
	l.settle(t, f.stop(t))

	_, err := p.client.Dial(soon(t), closedPort(t))
	if wantError(t, err, "connection refused"); recorded(p.client, "connection refused") != 1 {
		t.Errorf("the dial was retried: %+v", p.client.Snapshot().Errors)
	}
}

func TestSwappingReconfigureFollowsTheTraffic(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{PolicyInterval: 20 * time.Millisecond}, Config{})
	p.server.Handle(9, func(Message) {})
	awaitOrdered(t, p.out, "shm")
	sendUntilAsked := func(size int) {
		calls := p.client.Snapshot().Policy.Calls
		eventually(t, "the hook to be asked", func() bool {
			must(t, p.out.Send(soon(t), 9, nil, payload(0, size)))
			return p.client.Snapshot().Policy.Calls >= calls+3
		})
	}
	must(t, p.client.LoadPolicy(soon(t), testWasm(t, "bysize")))
	if sendUntilAsked(8); p.out.Snapshot().Plan.Ordered != "shm" {
		t.Fatalf("the plan changed without cause: %+v", p.out.Snapshot().Plan)
	}
	l, f := newLedger(p.server), startFlood(t.Context(), p.out, 3, 0)
	awaitOrdered(t, p.out, "tcp/lo")
	if s := p.out.Snapshot(); s.Plan.Reason != "saw the size" || s.PlannedBy != "by-size" {
		t.Fatalf("plan %+v by %s", s.Plan, s.PlannedBy)
	}
	must(t, p.client.LoadPolicy(soon(t), stockWasm(t, stock.Default)))
	l.settle(t, f.stop(t))
	if sendUntilAsked(600); p.out.Snapshot().Plan.Ordered != "shm" {
		t.Fatalf("the old hook still answers: %+v", p.out.Snapshot().Plan)
	}
}

func TestBackOffHasAFloor(t *testing.T) {
	t.Parallel()
	n := openNode(t, Config{})
	must(t, n.LoadPolicy(soon(t), testWasm(t, "bysize")))
	began := time.Now()
	_, err := n.Dial(expiringWhen(t, func() bool { return time.Since(began) > time.Second && recorded(n, "connection refused") >= 2 }), closedPort(t))
	wantError(t, err, "connection refused")
	if attempts, took := recorded(n, "connection refused"), time.Since(began); attempts < 2 || float64(attempts) > 20*took.Seconds() {
		t.Fatalf("%d attempts in %v", attempts, took)
	}
}

func TestWatchPolicyFollowsTheFile(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{})
	file := filepath.Join(t.TempDir(), "policy.wasm")
	wantError(t, p.client.WatchPolicy(file), "policy.wasm", os.ErrNotExist)

	tcp := stockWasm(t, stock.PreferTCP)
	must(t, os.WriteFile(file, stockWasm(t, stock.PreferSHM), 0o600))
	must(t, p.client.WatchPolicy(file))
	awaitOrdered(t, p.out, "shm")
	must(t, os.WriteFile(file, tcp[:len(tcp)/2], 0o600))
	eventually(t, "the refusal", func() bool { return len(p.client.Snapshot().Errors) > 0 })
	if policy := p.client.Snapshot().Policy; policy.Name != "prefer-shm" || policy.Source != file {
		t.Fatalf("policy = %+v", policy)
	}
	must(t, os.WriteFile(file, tcp, 0o600))
	awaitOrdered(t, p.out, "tcp/lo")
}
