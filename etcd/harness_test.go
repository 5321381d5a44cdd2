package etcd

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/internal/logtest"
)

// shortTTL is for tests in which a lease runs out or must be renewed. On a busy machine it may run out unasked.
const shortTTL = 2 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// soon is generous: it only keeps a hang from stalling the run.
func soon(t *testing.T) context.Context { return within(t, time.Minute) }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := soon(t); !holds(); time.Sleep(10 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// A server is a real etcd on loopback.
type server struct {
	t                   *testing.T
	dir, address, peers string
	cmd                 *exec.Cmd
	// ttl is that of the processes that connect next.
	ttl time.Duration
}

func startServer(t *testing.T) *server {
	t.Parallel()
	s := &server{t: t, dir: t.TempDir(), address: freeAddress(t), peers: freeAddress(t), ttl: time.Hour}
	s.start()
	t.Cleanup(s.kill)
	return s
}

// freeAddress stays below the ports that the kernel hands out, so that it is still free after a restart.
// Holding the UDP port of that number keeps other tests from it meanwhile.
func freeAddress(t *testing.T) string {
	for range 100 {
		if held, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", 18000+rand.IntN(2000))); err == nil {
			t.Cleanup(func() { held.Close() })
			if l, err := net.Listen("tcp", held.LocalAddr().String()); err == nil {
				defer l.Close()
				return l.Addr().String()
			}
		}
	}
	t.Fatal("no free port")
	return ""
}

func (s *server) start() {
	s.t.Helper()
	clients, peers := "http://"+s.address, "http://"+s.peers
	var output logtest.Buffer
	s.cmd = exec.Command("etcd", "--unsafe-no-fsync", "--heartbeat-interval", "20", "--election-timeout", "200", "--data-dir", filepath.Join(s.dir, "data"), "--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	s.cmd.Stderr = &output
	if err := s.cmd.Start(); err != nil {
		s.t.Fatalf("these tests need etcd, such as Debian's etcd-server: %v", err)
	}
	if _, err := s.client().Get(soon(s.t), "ready"); err != nil {
		s.kill()
		s.t.Fatalf("%v\n%s", err, &output)
	}
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill() // It may be dead already.
	_ = s.cmd.Wait()
}

func (s *server) loseData() { must(s.t, os.RemoveAll(filepath.Join(s.dir, "data"))) }

// outages are what may happen between a kill and a start.
var outages = map[string]func(*server){"with its data": func(*server) {}, "without": (*server).loseData}

func (s *server) client() *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{"http://" + s.address}, Logger: zap.NewNop()})
	must(s.t, err)
	s.t.Cleanup(func() { client.Close() })
	return client
}

// A process is a Store with a connection and a log of its own.
type process struct {
	*Store
	log *logtest.Buffer
}

func (s *server) connect() process {
	log := &logtest.Buffer{}
	store, err := New(s.client(), Config{TTL: s.ttl, Logger: slog.New(slog.NewTextHandler(log, nil))})
	must(s.t, err)
	s.t.Cleanup(func() { store.Close() })
	return process{store, log}
}

// crash stops renewing the lease without revoking it.
func (p process) crash() { p.cancel(net.ErrClosed) }

func (p process) awaitLog(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the log to say "+text, func() bool { return strings.Contains(p.log.String(), text) })
}

func openNode(t *testing.T) *core.Node {
	node, err := core.Open(core.Config{Key: bytes.Repeat([]byte{7}, core.KeySize), Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { node.Close() })
	return node
}
