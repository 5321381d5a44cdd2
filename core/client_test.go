package core

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric/memory"
)

// failFirst sets a method that fails n times, and returns its count of runs.
func failFirst(server *Node, method string, n int64, failure error) *atomic.Int64 {
	runs := new(atomic.Int64)
	server.HandleCall(method, func(context.Context, Call) ([]byte, error) {
		if runs.Add(1) <= n {
			return nil, failure
		}
		return []byte("done"), nil
	})
	return runs
}

func TestClientMeetsAnAbsentThenUnreadyThenBrokenServer(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		var log logBook
		config, address := Config{network: &memory.Network{}, Spinners: -1}, linkA
		server := openNode(t, config)
		config.Logger = log.logger()
		node := openNode(t, config)
		unready := failFirst(server, "join", 4, WithClass(Refused, errors.New("not yet")))
		client := node.Client(address)
		ctx := soon(t)
		result := inBackground(func() error {
			reply, err := client.Call(ctx, "join", nil)
			return same(err, reply, []byte("done"))
		})
		eventually(t, "the first failure's line, and repeats", func() bool {
			return log.count("dial failed") > 0 && recorded(node, "connection refused") >= 4
		})
		_, err := server.Listen(address)
		must(t, errors.Join(err, receive(t, result)))
		eventually(t, "the recovery's line", func() bool { return log.count(`join\" recovered`) > 0 })
		if unready.Load() != 5 || recorded(node, "not yet") != 4 {
			t.Fatalf("%d runs, and the records are %+v", unready.Load(), node.Snapshot().Errors)
		}

		broken := failFirst(server, "join", 100, errors.New("broken for good"))
		_, err = client.CallIdempotent(soon(t), "join", nil)
		if wantError(t, err, "broken for good"); broken.Load() != 1 {
			t.Fatalf("a permanent failure was tried %d times", broken.Load())
		}

		// Close writes the counts that are still owed.
		must(t, errors.Join(client.Close(), node.Close()))
		if log.count("dial failed") > 2 || log.count("not yet") > 2 || log.count(`not yet" count=4`) != 1 ||
			log.count("dial recovered") != 1 || log.count(`join\" recovered`) != 1 {
			t.Fatalf("the log is:\n%s", &log)
		}
	})
}

func TestClientFollowsARestartedServer(t *testing.T) {
	t.Parallel()
	for lane, config := range laneConfigs {
		t.Run(lane, func(t *testing.T) {
			server := startProcess(t, "server "+closedPort(t))
			client := openNode(t, config).Client(server.greeting)
			old, err := client.Endpoint(soon(t))
			must(t, err)
			key := remoteKey(t, old, "Alloc")
			must(t, old.Put(soon(t), key, 0, payload(1, 8)))
			waiting := old.StartRecvTag(1, ExactTag)
			server.kill()

			// The call starts while nothing listens.
			ctx := soon(t)
			result := inBackground(func() error { _, err := client.CallIdempotent(ctx, "key", []byte("Alloc")); return err })
			server = startProcess(t, "server "+server.greeting)
			must(t, receive(t, result))
			wantError(t, WaitAll(ctx, waiting), "receive tag", ErrPeerLost)
			wantError(t, old.Put(ctx, key, 0, payload(1, 8)), "put", ErrPeerLost, ErrNotSent)

			e, err := client.Endpoint(ctx)
			if must(t, err); e.Peer().Incarnation == old.Peer().Incarnation {
				t.Fatal("the incarnation is the same")
			}
			wantError(t, e.Put(ctx, key, 0, payload(1, 8)), "put", ErrBadKey)
			entry := ledgerEntry(0, 0)
			must(t, client.Send(ctx, ledgerHandler, entry.Header, entry.Payload))
			server.settle(1)
		})
	}
}

func TestClientRepeatsAnUnknownOutcomeOnlyIfIdempotent(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		p := newSwitchboard().join(t, Config{}, Config{}, linkA)
		client := p.client.Client(linkA)
		var runs atomic.Int64
		p.server.HandleCall("hang up", func(_ context.Context, call Call) ([]byte, error) {
			if runs.Add(1) <= 2 {
				return nil, call.Endpoint.Close()
			}
			return nil, nil
		})
		_, err := client.Call(soon(t), "hang up", nil)
		if wantError(t, err, "hang up", ErrOutcomeUnknown, ErrPeerClosed); runs.Load() != 1 {
			t.Fatalf("%d runs", runs.Load())
		}
		_, err = client.CallIdempotent(soon(t), "hang up", nil)
		if must(t, err); runs.Load() != 3 {
			t.Fatalf("%d runs", runs.Load())
		}
	})
}

func TestClientThatGivesUpNamesTheLastFailure(t *testing.T) {
	t.Parallel()
	server, node := openNode(t, Config{}), openNode(t, Config{})
	client := node.Client(listen(t, server))
	// The context ends during an attempt, not during a pause.
	ctx, cancel := context.WithCancel(t.Context())
	var runs atomic.Int64
	server.HandleCall("join", func(handler context.Context, _ Call) ([]byte, error) {
		if runs.Add(1) == 3 {
			cancel()
			<-handler.Done()
		}
		return nil, WithClass(Temporary, errors.New("not yet"))
	})
	_, err := client.Call(ctx, "join", nil)
	wantError(t, err, "not yet", context.Canceled, ErrOutcomeUnknown)
	_, err = client.Call(within(t, 200*time.Millisecond), "join", nil)
	wantError(t, err, "join", context.DeadlineExceeded)

	_, err = node.Client("no port").Call(soon(t), "join", nil)
	wantError(t, err, "bad address", ErrNotSent)
}

func TestClientCloseEndsItsCalls(t *testing.T) {
	t.Parallel()
	server, node := openNode(t, Config{}), openNode(t, Config{})
	runs := failFirst(server, "join", 1<<60, WithClass(Refused, errors.New("not yet")))
	for address, underWay := range map[string]func() bool{
		closedPort(t):     func() bool { return recorded(node, syscall.ECONNREFUSED.Error()) > 0 },
		listen(t, server): func() bool { return runs.Load() > 3 },
	} {
		client, ctx := node.Client(address), soon(t)
		result := inBackground(func() error { _, err := client.Call(ctx, "join", nil); return err })
		eventually(t, "the retries", underWay)
		must(t, client.Close())
		wantError(t, receive(t, result), address, net.ErrClosed)
		wantError(t, client.Send(ctx, 1, nil), address, net.ErrClosed, ErrNotSent)
	}
	if recorded(node, net.ErrClosed.Error()) != 0 {
		t.Errorf("Close was logged as a failure: %+v", node.Snapshot().Errors)
	}
}

func TestASecondCloseWaitsForTheFirstInVirtualTime(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		p := newSwitchboard().join(t, Config{}, Config{}, linkA)
		running, closed := make(chan struct{}), make(chan time.Time)
		p.server.HandleCall("wait", func(ctx context.Context, _ Call) ([]byte, error) {
			close(running)
			<-ctx.Done()
			return nil, nil
		})
		go func() { _, _ = p.out.Call(context.Background(), "wait", nil) }() // It ends with the endpoint.
		<-running
		began := time.Now()
		for range 2 {
			go func() {
				_ = p.in.Close()
				closed <- time.Now()
			}()
		}
		if first, second := <-closed, <-closed; !first.After(began) || !second.Equal(first) {
			t.Errorf("the two returned after %v and %v", first.Sub(began), second.Sub(began))
		}
	})
}
