package core

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric/memory"
	"github.com/wasmlane/wasmlane/sdk"
)

func settingNamed(t *testing.T, n *Node, name string) Setting {
	t.Helper()
	for _, s := range n.Snapshot().Settings {
		if s.Name == name {
			return s
		}
	}
	t.Fatalf("no setting %s", name)
	return Setting{}
}

func TestSnapshotSaysWhereSettingsCameFrom(t *testing.T) {
	t.Setenv("WASMLANE_LANE_TIMEOUT", " 1500 MS\n")
	t.Setenv("WASMLANE_CLOSE_TIMEOUT", "9s")
	t.Setenv("WASMLANE_SESSION_TIMEOUT", " ")
	t.Setenv("WASMLANE_LABELS", "rack=7")
	n := openNode(t, Config{CloseTimeout: time.Second, Labels: map[string]string{"a": "b"}, Limits: Limits{Replay: 1<<20 + 1}})
	for name, want := range map[string]string{
		"LaneTimeout":    "1.5s from variable",
		"CloseTimeout":   "1s from program",
		"SessionTimeout": "30s from default",
		"Lanes":          "shm,tcp from default",
		"Labels":         "a=b,rack=7 from program and variable",
		"Limits.Replay":  "1048577B from program",
		"Limits.Buffers": "4GiB from default",
		"Key":            "set from program",
		"AdminToken":     "not set from default",
	} {
		if s := settingNamed(t, n, name); s.Value+" from "+string(s.Source) != want {
			t.Errorf("got %+v, want %s", s, want)
		}
	}
}

func TestSnapshotShowsEverySettingAsOneWouldTypeIt(t *testing.T) {
	n := openNode(t, Config{Labels: map[string]string{"a": "b"}})
	for _, s := range n.Snapshot().Settings {
		if !s.Secret && !strings.Contains(s.Value, " ") { // A default may be described in words.
			t.Setenv(s.Variable, s.Value)
		}
	}
	again := openNode(t, Config{}).Snapshot().Settings
	for i, s := range n.Snapshot().Settings {
		if again[i].Value != s.Value {
			t.Errorf("%+v came back as %q", s, again[i].Value)
		}
	}
	for _, holder := range []struct {
		prefix string
		reflect.Type
	}{{"", reflect.TypeFor[Config]()}, {"Limits.", reflect.TypeFor[Limits]()}} {
		for field := range holder.Fields() {
			name := holder.prefix + field.Name
			shown := slices.ContainsFunc(again, func(s Setting) bool { return s.Name == name || strings.HasPrefix(s.Name, name+".") })
			if field.IsExported() && name != "Logger" && !shown {
				t.Errorf("%s is in no snapshot", name)
			}
		}
	}
}

func TestSnapshotHoldsNoSecret(t *testing.T) {
	home := t.TempDir()
	for _, variable := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(variable, home)
	}
	for source, variable := range map[SettingSource]string{FromKeyFile: "", FromVariable: hex.EncodeToString(testKey)} {
		t.Setenv(keyVariable, variable)
		n, err := Open(Config{AdminToken: testToken})
		must(t, err)
		t.Cleanup(func() { n.Close() })
		key, secret := settingNamed(t, n, "Key"), variable
		if source == FromKeyFile {
			content, err := os.ReadFile(key.File)
			must(t, err)
			secret = strings.TrimSpace(string(content))
		}
		e := dial(t, n, listen(t, n))
		text, err := json.Marshal(n.Snapshot())
		if must(t, err); key.Source != source || !key.Secret {
			t.Errorf("got %+v, want it from the %s", key, source)
		}
		for _, secret := range []string{secret, testToken, e.secret} {
			if strings.Contains(string(text), secret) {
				t.Errorf("%q is in %s", secret, text)
			}
		}
	}
}

func TestSnapshotDevicesCostWhatTheirLanesDo(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{})
	devices := map[string]Device{}
	for _, driver := range p.client.Snapshot().Drivers {
		for _, d := range driver.Devices {
			if driver.Reason == "" && d.Local {
				devices[d.Name] = d
			}
		}
	}
	eventually(t, "a lane on each local device", func() bool { return p.out.usableLanes() == len(devices) })
	for _, lane := range p.out.selectInput().Lanes {
		if d := devices[lane.Name]; d.Kind != lane.Kind || d.Latency != lane.Latency || d.Bandwidth != lane.Bandwidth || d.EagerHint != lane.EagerHint || d.Reason != "" {
			t.Errorf("%+v is not the device of %+v", d, lane)
		}
	}
}

func TestSnapshotSaysWhyADriverIsUnusable(t *testing.T) {
	t.Parallel()
	n := openNode(t, Config{Lanes: []string{"shm"}, SocketDir: filepath.Join(t.TempDir(), "absent")})
	listen(t, n)
	drivers := n.Snapshot().Drivers
	if tcp := drivers[1]; !strings.Contains(CureFor(tcp.Reason), "WASMLANE_LANES") {
		t.Errorf("%+v", tcp)
	}
	if shm := drivers[0]; n.local != nil && !strings.Contains(CureFor(shm.Devices[0].Reason), "WASMLANE_SOCKET_DIR") {
		t.Errorf("%+v", shm)
	}
}

func TestSnapshotTimelineKeepsTheLatestChanges(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "tcp")
	if first := p.out.Snapshot().Timeline; len(first) != 1 || first[0].Before.Ordered != "" || first[0].After.Ordered != "tcp/lo" || first[0].Policy != "built-in" {
		t.Fatalf("%+v", first)
	}
	eventually(t, "the lanes to settle", func() bool { return laneOf(p.out, "shm").State != LaneProbing })
	for i := range 2 * 40 { // Each plan comes twice, and counts once.
		steer(p.out, func(lanes []sdk.Lane) sdk.Plan { return sdk.NewPlan(fmt.Sprint(i/2), lanes[0]) })
	}
	p.out.Snapshot().Timeline[keptPlanChanges-1].After.Rules[0].UpTo = 1
	s := p.out.Snapshot()
	if len(s.Timeline) != keptPlanChanges || !reflect.DeepEqual(s.Timeline[keptPlanChanges-1].After, s.Plan) || s.Plan.Rules[0].UpTo == 1 {
		t.Fatalf("%+v", s)
	}
	for i, c := range s.Timeline {
		if n := 40 - keptPlanChanges + i; c.Policy != "test" || c.Reason != fmt.Sprint(n) || c.Before.Reason != fmt.Sprint(n-1) || c.Time.IsZero() {
			t.Errorf("change %d is %+v", n, c)
		}
	}
}

func TestSnapshotTotalsOutliveEndpoints(t *testing.T) {
	t.Parallel()
	const endpoints, messages, size = 6, 100, 1000
	server, client := openNode(t, Config{}), openNode(t, Config{})
	server.Handle(1, func(Message) {})
	address := listen(t, server)
	bytesSent := func(totals Totals) (sum uint64) {
		for _, lane := range totals.Lanes {
			sum += lane.BytesSent
		}
		return sum
	}
	var before Totals
	for i := range uint64(endpoints) {
		e := dial(t, client, address)
		for m := range messages {
			must(t, e.Send(soon(t), 1, nil, payload(0, size)))
			if m == messages/2 && i%2 == 0 { // Half of them are never looked at while they are open.
				client.Snapshot()
			}
		}
		must(t, e.Close())
		eventually(t, "the endpoint to be forgotten", func() bool { return client.events.counts()[EventClosed] == i+1 })
		now := client.SnapshotOf(Scope{MaxEndpoints: -1}).Totals
		if sent := bytesSent(now) - bytesSent(before); now.Endpoints != 0 || now.Opened != i+1 || now.Closed != i+1 ||
			now.Messages.PayloadsSent != (i+1)*messages || now.Messages.Sent < before.Messages.Sent+messages || sent < messages*size {
			t.Fatalf("from %+v\nto %+v", before, now)
		}
		if e.Snapshot(); client.Snapshot().Totals.Messages != now.Messages {
			t.Fatal("a look at a closed endpoint counted it again")
		}
		before = now
	}
	eventually(t, "the server to count what was sent", func() bool { return server.Snapshot().Totals.Messages.Received >= endpoints*messages })
}

func TestSnapshotCountsEachMessageOnceOnBothSides(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{})
	l := newLedger(p.server)
	f := startFlood(soon(t), p.out, 2, 200)
	eventually(t, "a lane to cut", func() bool { return cut(p.out) })
	sent := f.stop(t)
	l.settle(t, sent)
	eventually(t, "the counts to agree", func() bool {
		out, in := p.out.Snapshot().Messages, p.in.Snapshot().Messages
		return out.Sent == in.Received && in.Sent == out.Received && out.PayloadsSent == sent
	})
	eventually(t, "the cut to be counted", func() bool { return p.client.Snapshot().Totals.LaneFailures > 0 })
}

// crowd returns a node with an even number of endpoints, all to itself.
func crowd(t tb, endpoints int) *Node {
	n := openNode(t, Config{network: &memory.Network{}, Spinners: -1, Encryption: EncryptNever})
	address, err := n.Listen("crowd:1")
	must(t, err)
	for range endpoints / 2 {
		dial(t, n, address)
	}
	for _, e := range n.Endpoints() {
		receive(t, e.planned)
	}
	return n
}

func idsIn(s Snapshot) (all, full []uint64) {
	for _, e := range s.Endpoints {
		if all = append(all, e.ID); e.Timeline != nil && e.Budgets != nil && e.Plan.Rules != nil {
			full = append(full, e.ID)
		}
	}
	return all, full
}

func TestSnapshotScopes(t *testing.T) {
	t.Parallel()
	n := crowd(t, 6)
	troubled := n.endpoint(5)
	troubled.markDown(troubled.path("spare", "memory"), errCut)
	for _, c := range []struct {
		Scope
		want string
	}{
		{Scope{}, "[1 2 3 4 5 6] [1 2 3 4 5 6]"},
		{Scope{Brief: true}, "[1 2 3 4 5 6] []"},
		{Scope{Brief: true, Detail: []uint64{4, 99, 2}}, "[1 2 3 4 5 6] [2 4]"},
		{Scope{MaxEndpoints: 2}, "[1 5] [1 5]"},
		{Scope{MaxEndpoints: 2, Brief: true, Detail: []uint64{6}}, "[1 5 6] [6]"},
		{Scope{MaxEndpoints: -1, Detail: []uint64{3}}, "[3] [3]"},
	} {
		remote, err := n.endpoint(1).Admin("").SnapshotOf(soon(t), c.Scope)
		must(t, err)
		for _, s := range []Snapshot{n.SnapshotOf(c.Scope), remote} {
			if got := fmt.Sprint(idsIn(s)); got != c.want || s.Omitted != 6-len(s.Endpoints) || s.Totals.Endpoints != 6 || s.Totals.Lanes[0].Up != 6 {
				t.Errorf("%+v gives %s, omits %d, and sums up %+v; want %s", c.Scope, got, s.Omitted, s.Totals, c.want)
			}
		}
	}
}

func TestSnapshotErrorsSayWhatWasDecidedAndWhatHelps(t *testing.T) {
	t.Parallel()
	wantRecord := func(n *Node, op, retry, cure string, recovered bool) {
		t.Helper()
		eventually(t, "a record of the "+op+" with "+retry, func() bool {
			return slices.ContainsFunc(n.Snapshot().Errors, func(r ErrorRecord) bool {
				return strings.HasPrefix(r.Op, op) && strings.HasPrefix(r.Retry, retry) && strings.Contains(r.Cure, cure) && r.Recovered == recovered
			})
		})
	}
	p := pairOn(t, "tcp")
	stranger := openNode(t, Config{Key: make([]byte, KeySize)})
	_, err := stranger.Dial(soon(t), p.out.address)
	wantError(t, err, "", ErrKeyMismatch)
	wantRecord(stranger, "dial", "not retried", "the same key", false)
	if got := stranger.Snapshot().Totals.Errors; got["permanent"] != 1 || len(got) != 1 {
		t.Errorf("it counts %v", got)
	}

	_, err = p.client.Dial(onceRefused(t, p.client), closedPort(t))
	wantError(t, err, "refused")
	wantRecord(p.client, "dial", "retry after", "Nothing listens", false)

	if !cut(p.out) {
		t.Fatal("no lane to cut")
	}
	wantRecord(p.client, "lane", "retry after", "", true)

	var called atomic.Bool
	p.server.HandleCall("once", func(context.Context, Call) (_ []byte, err error) {
		if !called.Swap(true) {
			err = WithClass(Refused, errCut)
		}
		return nil, err
	})
	_, err = p.client.Client(p.out.address).Call(soon(t), "once", nil)
	must(t, err)
	wantRecord(p.client, "call", "retry after", "", true)
}

func TestSpinnersFitTheCPUQuota(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, groups string
		files        map[string]string
		quota        float64
		spinners     int
	}{
		{"no cgroups", "", nil, 0, 7},
		{"v2 unlimited", "0::/a\n", map[string]string{"a/cpu.max": "max 100000\n"}, 0, 7},
		{"v2 container", "0::/\n", map[string]string{"cpu.max": "100000 100000\n"}, 1, 0},
		{"v2 stricter parent", "0::/a/b\n", map[string]string{"a/cpu.max": "150000 100000\n", "a/b/cpu.max": "400000 100000\n"}, 1.5, 1},
		{"v1 unlimited", "1:cpu:/\n0::/\n", map[string]string{"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 0, 7},
		{"v1 container", "3:cpuset:/x\n2:cpu,cpuacct:/docker/1\n", map[string]string{"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 0.5, 0},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}}
		for name, text := range c.files {
			root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text)}
		}
		if quota := readCPUQuota(root); quota != c.quota || withinQuota(7, quota) != c.spinners {
			t.Errorf("%s: a quota of %v, and %d spinners", c.name, quota, withinQuota(7, quota))
		}
	}
}

func BenchmarkSnapshotOf10000(b *testing.B) {
	n := crowd(b, 10000)
	admin := n.endpoint(1).Admin("")
	for _, c := range []struct {
		name string
		Scope
	}{{"full", Scope{}}, {"brief", Scope{Brief: true}}, {"brief-20", Scope{Brief: true, MaxEndpoints: 20}}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				n.SnapshotOf(c.Scope)
			}
		})
		b.Run("remote-"+c.name, func(b *testing.B) {
			for b.Loop() {
				s, err := admin.SnapshotOf(b.Context(), c.Scope)
				must(b, err)
				b.ReportMetric(float64(len(s.Endpoints)), "endpoints")
			}
		})
	}
}
