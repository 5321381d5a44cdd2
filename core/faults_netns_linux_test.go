//go:build netns

package core

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/internal/netnstest"
)

var isolate, shell = netnstest.Isolate, netnstest.Shell

// A farHost is a subject in a network namespace of its own, which an isolated test reaches by
// links. Link i joins near<i>, at 10.0.i.1, to far<i>, at 10.0.i.2.
type farHost struct{ *process }

const farAddress = "10.0.0.2:7400"

// startFarHost returns one whose server listens on the given address.
func startFarHost(t *testing.T, listen string, links int, settings ...string) farHost {
	// It listens before its links exist.
	const setup = `ip link set lo up; echo 1 >/proc/sys/net/ipv4/ip_nonlocal_bind; echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad; exec "$0"`
	h := farHost{startProcess(t, "subject "+listen, slices.Concat([]string{"env"}, settings, []string{"unshare", "--net", "sh", "-ec", setup})...)}
	for i := range links {
		h.link(i, fmt.Sprintf("10.0.%d.%%d/24", i))
	}
	return h
}

// link adds link i. The near end is host 1 of subnet, and the far end host 2.
func (h farHost) link(i int, subnet string) {
	shell(h.t, fmt.Sprintf("ip link add near%d type veth peer name far%[1]d netns %d", i, h.Process.Pid))
	const configure = "ip address add %s dev %s%d; ip link set %[2]s%[3]d up"
	shell(h.t, fmt.Sprintf(configure, fmt.Sprintf(subnet, 1), "near", i))
	h.shell(fmt.Sprintf(configure, fmt.Sprintf(subnet, 2), "far", i))
}

func (h farHost) shell(script string) string {
	h.t.Helper()
	return shell(h.t, script, "nsenter", "--net", "--target", strconv.Itoa(h.Process.Pid))
}

// An outage is a way for a link to go silent.
type outage struct{ begin, end func(h farHost, link int) }

var outages = map[string]outage{
	"veth down": {
		func(h farHost, link int) { h.shell(fmt.Sprintf("ip link set far%d down", link)) },
		func(h farHost, link int) { h.shell(fmt.Sprintf("ip link set far%d up", link)) },
	},
	"packets dropped": {
		func(h farHost, link int) {
			h.shell(fmt.Sprintf(`nft 'table inet cut%d { chain in { type filter hook input priority 0; iifname far%[1]d counter drop; }; }'`, link))
		},
		func(h farHost, link int) {
			if rules := h.shell(fmt.Sprintf("nft list table inet cut%d; nft delete table inet cut%[1]d", link)); strings.Contains(rules, "packets 0 ") {
				h.t.Errorf("nothing was dropped:\n%s", rules)
			}
		},
	},
}

func TestNetnsSilentLinks(t *testing.T) {
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			isolate(t, func(t *testing.T) {
				h := startFarHost(t, ":7400", 2)
				e := dial(t, openNode(t, Config{LaneTimeout: 500 * time.Millisecond}), farAddress)
				awaitLanes(t, e, 2)
				f := startFlood(t.Context(), e, 4, 0)
				awaitUse := func(lane string) {
					t.Helper()
					before := laneNamed(e, lane).BytesSent
					eventually(t, "traffic on "+lane, func() bool { return laneNamed(e, lane).BytesSent > before+4*largeSize || e.Err() != nil })
					must(t, e.Err())
				}
				timed := func(what string, step func()) {
					began := time.Now()
					step()
					t.Logf("%s: %v", what, time.Since(began))
				}
				awaitUse("tcp/near0")

				outage.begin(h, 0)
				timed("leaving the ordered lane, with a LaneTimeout of 500ms", func() { awaitOrdered(t, e, "tcp/near1") })
				awaitUse("tcp/near1")
				outage.end(h, 0)
				timed("using it again", func() { awaitUse("tcp/near0") })

				outage.begin(h, 0)
				outage.begin(h, 1)
				eventually(t, "both lanes to be given up", func() bool { return len(lanesIn(e.Snapshot(), LaneDown)) == 2 })
				outage.end(h, 1)
				timed("resuming after all were silent", func() { awaitUse("tcp/near1") })
				outage.end(h, 0)
				awaitUse("tcp/near0")
				h.settle(f.stop(t))
			})
		})
	}
}

func TestNetnsPeerOutOfReachIsLost(t *testing.T) {
	isolate(t, func(t *testing.T) {
		h := startFarHost(t, ":7400", 1, "WASMLANE_LANE_TIMEOUT=500ms")
		e := dial(t, openNode(t, Config{LaneTimeout: 500 * time.Millisecond, SessionTimeout: 2 * time.Second}), farAddress)
		outages["packets dropped"].begin(h, 0)
		began := time.Now()
		_, err := e.Call(soon(t), "ping", nil)
		wantError(t, err, "no lane has worked for 2s", ErrPeerLost, ErrOutcomeUnknown)
		t.Logf("lost after %v", time.Since(began))
		eventually(t, "the server to forget the endpoint", func() bool { return len(h.checkup().Snapshot.Endpoints) == 0 })
	})
}

func TestNetnsDevShmDoesNotMatter(t *testing.T) {
	for name, setup := range map[string]string{
		"tiny":   "mount -t tmpfs -o size=4k none /dev/shm",
		"full":   "mount -t tmpfs -o size=4k none /dev/shm; head -c 4096 /dev/zero >/dev/shm/full",
		"absent": "mount -t tmpfs none /dev; mknod -m 666 /dev/null c 1 3",
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t, func(t *testing.T) {
				shell(t, setup)
				scratch := t.TempDir()
				remains := func() string {
					return shell(t, "ls -A /dev/shm "+scratch+" 2>&1 || true; grep wasmlane /proc/net/unix || true")
				}
				before := remains()
				mesh := startMesh(t, 3, "shm", func() *process { return startSubject(t, "TMPDIR="+scratch) })
				n := openNode(t, laneConfigs["shm"])
				e := dial(t, n, mesh[0].greeting)
				wantEveryPath(t, e)
				mesh[0].settle(startFlood(soon(t), e, 3, 48).stop(t))
				if remains() == before {
					t.Fatal("the ranks' sockets do not show")
				}
				for _, p := range mesh {
					p.kill()
				}
				receive(t, e.Done())
				eventually(t, "nothing to be left", func() bool { return remains() == before })
			})
		})
	}
}

func TestNetnsPeersInOtherNamespaces(t *testing.T) {
	for name, wrapper := range map[string]string{
		"pid":  "unshare --pid --fork --kill-child --mount-proc",
		"ipc":  "unshare --ipc",
		"user": "unshare --user --map-root-user",
	} {
		t.Run(name, func(t *testing.T) {
			server := startSubject(t, strings.Fields(wrapper)...)
			link := cmp.Or(map[string]string{"pid": "pid_for_children"}[name], name)
			if namespaces := strings.Fields(shell(t, fmt.Sprintf("readlink /proc/self/ns/%s /proc/%d/ns/%[1]s", link, server.Process.Pid))); namespaces[0] == namespaces[1] {
				t.Fatalf("both are in %s", namespaces[0])
			}
			e := dial(t, openNode(t, Config{}), server.greeting)
			awaitOrdered(t, e, "shm")
			wantEveryPath(t, e)
			server.settle(startFlood(soon(t), e, 3, 48).stop(t))
		})
	}
	t.Run("net", func(t *testing.T) {
		isolate(t, func(t *testing.T) {
			var book logBook
			h := startFarHost(t, ":7400", 1)
			e := dial(t, openNode(t, Config{Logger: book.logger()}), farAddress)
			awaitRejection(t, e, "shm", "another network namespace")
			wantEveryPath(t, e)
			h.settle(startFlood(soon(t), e, 3, 48).stop(t))
			eventually(t, "the log to say it once", func() bool { return book.count("another network namespace") == 1 })
		})
	})
	t.Run("net with SocketDir", func(t *testing.T) {
		isolate(t, func(t *testing.T) {
			directory := socketDir(t)
			h := startFarHost(t, ":7400", 1, "WASMLANE_SOCKET_DIR="+directory)
			e := dial(t, openNode(t, Config{SocketDir: directory}), farAddress)
			awaitOrdered(t, e, "shm")
			wantEveryPath(t, e)
			h.settle(startFlood(soon(t), e, 3, 48).stop(t))
		})
	})
	t.Run("another user with SocketDir", func(t *testing.T) {
		directory := socketDir(t)
		client, n := startSubject(t, "WASMLANE_SOCKET_DIR="+directory), openNode(t, Config{SocketDir: directory})
		n.HandleCall("ping", echoCall)
		client.ask("become-nobody")
		client.ask("dial " + listen(t, n))
		eventually(t, "shm to be rejected for good", func() bool {
			return slices.ContainsFunc(client.checkup().Snapshot.Endpoints[0].Lanes, func(l LaneSnapshot) bool {
				return l.State == LaneRejected && strings.Contains(l.Reason, "permission denied")
			})
		})
		client.ask("ping 10")
		client.awaitOrdered("tcp/lo")
	})
}
