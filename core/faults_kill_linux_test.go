package core

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var kills = flag.Int("kills", 4, "how many clients TestKilledClientsLeaveNothingBehind kills on each lane")

// startMesh starts processes that have each dialled all of them, themselves too.
func startMesh(t *testing.T, size int, lane string, start func() *process) (mesh []*process) {
	addresses := ""
	for range size {
		mesh = append(mesh, start())
		addresses += " " + mesh[len(mesh)-1].greeting
	}
	for _, p := range mesh {
		p.ask("dial" + addresses)
	}
	for _, p := range mesh {
		p.awaitOrdered(lane)
		eventually(t, "the handshakes to end", func() bool {
			s := p.checkup().Snapshot
			return !slices.ContainsFunc(s.Endpoints, func(e EndpointSnapshot) bool { return len(e.Lanes) < 2 || len(lanesIn(e, LaneProbing)) > 0 })
		})
	}
	return mesh
}

func spread(times []time.Duration) string {
	slices.Sort(times)
	return "median " + times[len(times)/2].String() + ", worst " + times[len(times)-1].String()
}

func TestKilledClientsLeaveNothingBehind(t *testing.T) {
	t.Run("shm", func(t *testing.T) { killClients(t, "shm") })
	t.Run("tcp", func(t *testing.T) { killClients(t, "tcp/lo") })
}

func killClients(t *testing.T, lane string) {
	kind, _, _ := strings.Cut(lane, "/")
	// Only a client's death, and no timeout, can free what it held.
	start := func() *process { return startSubject(t, "WASMLANE_LANES="+kind, "WASMLANE_SESSION_TIMEOUT=1h") }
	servers := startMesh(t, 5, lane, start)
	server, newcomer := servers[0], openNode(t, Config{})
	serveNewcomer := func() time.Duration {
		began := time.Now()
		e := dial(t, newcomer, server.greeting)
		defer e.Close()
		remoteKey(t, e, "Alloc")
		return time.Since(began)
	}
	before := server.footprint()
	// The server will keep the region that it makes at the first request, and the goroutine that pings.
	before.Descriptors++
	before.SharedMappings++
	before.Goroutines++
	for _, p := range servers {
		p.ask("keep-pinging")
	}

	var noticed, answered []time.Duration
	random := rand.New(rand.NewPCG(1, 2))
	for range *kills {
		client, failed := start(), server.checkup().FailedTransfers
		client.ask("dial " + server.greeting)
		client.ask("keep-busy")
		eventually(t, "the transfers to begin", func() bool { return server.checkup().Transfers == bulkCalls })
		time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
		began := time.Now()
		client.kill()
		if client.ProcessState.Exited() {
			t.Fatalf("the client ended by itself: %v", client.ProcessState)
		}
		eventually(t, "the transfers to fail", func() bool { c := server.checkup(); return c.Transfers == 0 && c.FailedTransfers > failed })
		noticed, answered = append(noticed, time.Since(began)), append(answered, serveNewcomer())
	}
	for _, p := range servers {
		pings := p.checkup().Pings
		eventually(t, "pings to go on", func() bool { return p.checkup().Pings > pings })
		p.ask("rest") // Busy lanes hold buffers.
	}

	var after footprint
	defer func() {
		t.Logf("%d kills, %d failed transfers\nfrom the kill to the last failure: %s\na new client's dial and call: %s\nbefore %+v\nafter  %+v",
			*kills, server.checkup().FailedTransfers, spread(noticed), spread(answered), before, after)
	}()
	eventually(t, "the server to be as it was", func() bool {
		after = server.footprint()
		return after.Descriptors == before.Descriptors && after.SharedMappings == before.SharedMappings &&
			after.Goroutines <= before.Goroutines && after.HeapKiB < before.HeapKiB+512
	})
	s := server.checkup().Snapshot
	if len(s.Endpoints) != 2*len(servers) || budgetOf(s.Budgets, "buffers").Used != 0 {
		t.Errorf("%d endpoints, budgets %+v", len(s.Endpoints), s.Budgets)
	}
}

func TestSenderDiesHalfwayThroughAMessage(t *testing.T) {
	t.Parallel()
	room := make([]byte, hugeMessage)
	for lane, config := range laneConfigs {
		t.Run(lane, func(t *testing.T) {
			config.SessionTimeout = time.Hour
			n := openNode(t, config)
			address := listen(t, n)
			// A message that outruns the kill is sent again by another process.
			eventually(t, "a death in mid-message", func() bool {
				sender := startSubject(t)
				sender.ask("dial " + address)
				e := n.Endpoints()[0]
				request := e.StartRecvTag(1, ExactTag, room)
				sender.ask("send-huge")
				eventually(t, "part of the message", func() bool { return bytesReceived(e) > hugeMessage/8 })
				began := time.Now()
				must(t, sender.Process.Kill())
				_, err := request.Wait(soon(t))
				t.Logf("the receive ended %v after the kill, at %d MiB", time.Since(began), bytesReceived(e)>>20)
				eventually(t, "the state to be freed", func() bool {
					return !slices.ContainsFunc(n.Snapshot().Budgets, func(b Budget) bool { return b.Used != 0 })
				})
				if err == nil {
					return false
				}
				wantError(t, err, "peer-process", ErrPeerLost)
				if _, again := request.Wait(soon(t)); again == nil || again.Error() != err.Error() {
					t.Errorf("first %v, then %v", err, again)
				}
				return true
			})
		})
	}
}
