package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestCloseIsBoundedWhenThePeerIsStoppedOrDead(t *testing.T) {
	t.Parallel()
	for lane, config := range laneConfigs {
		for _, fate := range []string{"stopped", "dead"} {
			t.Run(lane+"/"+fate, func(t *testing.T) {
				config.CloseTimeout, config.LaneTimeout, config.SessionTimeout = 100*time.Millisecond, time.Hour, time.Hour
				server, n := startSubject(t), openNode(t, config)
				e, ctx := dial(t, n, server.greeting), context.Background()
				key := remoteKey(t, e, "Register")
				server.pause()
				waiters := []<-chan error{
					inBackground(func() error { return e.Send(ctx, sinkHandler, nil, payload(0, largeSize)) }),
					inBackground(func() error { return e.Get(ctx, key, 0, make([]byte, largeSize)) }),
					inBackground(func() error { _, err := e.RecvTag(ctx, 1, ExactTag, nil); return err }),
					inBackground(func() error { _, err := e.OpenStream(ctx, "any"); return err }),
					callInBackground(ctx, e, "ping", nil),
				}
				eventually(t, "the calls to wait", func() bool { return waitingFor(e, 20*time.Millisecond) >= 4 })
				if fate == "dead" {
					must(t, server.Process.Kill())
				}
				began := time.Now()
				first, second, whole := inBackground(e.Close), inBackground(e.Close), inBackground(n.Close)
				err := receive(t, first)
				if wantError(t, err, "close", ErrOutcomeUnknown); !errors.Is(receive(t, second), err) {
					t.Error("the two calls of Close disagree")
				}
				_ = receive(t, whole) // It has the same error, unless the endpoint had gone.
				t.Logf("closed in %v", time.Since(began))
				for i, waiter := range waiters {
					if err := receive(t, waiter); !errors.Is(err, net.ErrClosed) && !errors.Is(err, ErrPeerLost) {
						t.Errorf("waiter %d: %v", i, err)
					}
				}
			})
		}
	}
}

func TestStoppedPeerIsNotDeclaredDead(t *testing.T) {
	t.Parallel()
	for lane, config := range laneConfigs {
		t.Run(lane, func(t *testing.T) {
			// The stop outlasts the lane's timeout on both sides. On shm it outlasts the session's too.
			if config.LaneTimeout = 100 * time.Millisecond; lane == "shm" {
				config.SessionTimeout = 400 * time.Millisecond
			}
			server := startSubject(t, "WASMLANE_LANE_TIMEOUT=100ms")
			n := openNode(t, config)
			var e *Endpoint
			eventually(t, "a lane that joins within the session's timeout", func() bool {
				e, _ = n.Dial(soon(t), server.greeting)
				return e != nil
			})
			f := startFlood(soon(t), e, 3, 0)
			f.advance(t)
			server.pause()
			if lane == "shm" {
				time.Sleep(2 * config.SessionTimeout)
			} else {
				eventually(t, "the lane to be given up", func() bool { return e.State() == EndpointResuming })
			}
			eventually(t, "the senders to wait", func() bool { return waitingFor(e, config.LaneTimeout) > 0 })
			server.resume()
			server.settle(f.stop(t))
			if must(t, e.Err()); laneOf(e, "shm").Failures != 0 {
				t.Errorf("%+v", e.Snapshot().Lanes)
			}
		})
	}
}

// sharedRanges lists this process's mappings of rings and other shared memory.
func sharedRanges(t *testing.T) (ranges [][2]int64) {
	maps, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	for line := range strings.Lines(string(maps)) {
		var r [2]int64
		if _, err := fmt.Sscanf(line, "%x-%x", &r[0], &r[1]); err == nil && strings.Contains(line, sharedMappingName) {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

func TestScribblingOnALiveRingEndsOnlyThatEndpoint(t *testing.T) {
	server := startSubject(t)
	bystander := dial(t, openNode(t, laneConfigs["shm"]), server.greeting)
	f, vandal := startFlood(soon(t), bystander, 1, 0), openNode(t, laneConfigs["shm"])
	vandal.Handle(echoedHandler, func(Message) {})
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	must(t, err)
	defer memory.Close()
	random := rand.New(rand.NewPCG(1, 2))
	for round := range uint64(12) {
		others, ctx := sharedRanges(t), soon(t)
		e := dial(t, vandal, server.greeting)
		rings := slices.DeleteFunc(sharedRanges(t), func(r [2]int64) bool { return slices.Contains(others, r) })
		if len(rings) != 2 {
			t.Fatalf("the endpoint maps %x", rings)
		}
		sending := inBackground(func() (err error) {
			for err == nil {
				err = e.Send(ctx, echoHandler, nil, payload(0, 100))
			}
			return err
		})
		eventually(t, "the damage to be noticed", func() bool {
			// The lock keeps the rings mapped.
			e.session.Lock()
			defer e.session.Unlock()
			ring := rings[round%2]
			if !slices.Contains(sharedRanges(t), ring) {
				return true
			}
			// Some rounds spare the control words, which have a page to themselves.
			from := ring[0] + int64(round/2%2)*4096
			_, err := memory.WriteAt(payload(random.Uint64(), int(ring[1]-from)), from)
			must(t, err)
			return false
		})
		if err := receive(t, sending); !strings.Contains(err.Error(), ErrProtocol.Error()) {
			t.Fatalf("round %d: %v", round, err)
		}
		f.advance(t)
		eventually(t, "the rings to be unmapped", func() bool { return len(sharedRanges(t)) <= len(others) })
	}
	server.settle(f.stop(t))
	eventually(t, "the server to keep only the bystander", func() bool { return len(server.checkup().Snapshot.Endpoints) == 1 })
	if laneOf(bystander, "shm").Failures != 0 {
		t.Errorf("%+v", bystander.Snapshot().Lanes)
	}
}

func TestRanksThatShareACoreSleep(t *testing.T) {
	t.Parallel()
	const ranks, rounds, idle = 8, 50, 500 * time.Millisecond
	mesh := startMesh(t, ranks, "shm", func() *process {
		// A child inherits the cores of the thread that starts it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var all, one unix.CPUSet
		must(t, unix.SchedGetaffinity(0, &all))
		for core := 0; one.Count() == 0; core++ {
			if all.IsSet(core) {
				one.Set(core)
			}
		}
		must(t, unix.SchedSetaffinity(0, &one))
		defer func() { must(t, unix.SchedSetaffinity(0, &all)) }()
		p := startSubject(t)
		if must(t, unix.SchedGetaffinity(p.Process.Pid, &one)); one.Count() != 1 {
			t.Fatalf("a rank has %d cores", one.Count())
		}
		return p
	})
	cost := func(work func()) (cpu time.Duration) {
		for _, p := range mesh {
			cpu -= p.checkup().CPU
		}
		work()
		for _, p := range mesh {
			cpu += p.checkup().CPU
		}
		return cpu
	}
	perCall := cost(func() {
		for _, p := range mesh {
			fmt.Fprintln(p.in, "ping", rounds)
		}
		for _, p := range mesh {
			p.line()
		}
	}) / (ranks * ranks * rounds)
	perRank := cost(func() { time.Sleep(idle) }) / ranks
	t.Logf("CPU time: %v for a call, and %v for a rank that idles for %v and reports", perCall, perRank, idle)
	// Ranks that spun would use up a time slice for each call, and the whole core while idle.
	if perCall > 2*time.Millisecond || perRank > idle/ranks/4 || mesh[0].checkup().Spinners != 0 {
		t.Error("the ranks spin")
	}
}

// wantEveryPath moves checked data to a subject by message, loan and mapped memory.
func wantEveryPath(t *testing.T, e *Endpoint) {
	t.Helper()
	key, got := remoteKey(t, e, "Alloc"), make([]byte, largeSize)
	data := payload(rand.Uint64(), largeSize)
	must(t, e.Put(soon(t), key, 0, data))
	must(t, same(e.Get(soon(t), key, 0, got), got, data))
	reply, err := e.Call(soon(t), "ping", data)
	must(t, same(err, reply, data))
	must(t, e.Lend(soon(t), sinkHandler, nil, newLoan(t, e, largeSize), largeSize))
}

func TestDeniedSystemCalls(t *testing.T) {
	t.Parallel()
	t.Run("process_vm_readv", func(t *testing.T) {
		server, n := startSubject(t), openNode(t, laneConfigs["shm"])
		earlier := dial(t, n, server.greeting)
		wantEveryPath(t, earlier)
		server.ask(fmt.Sprint("deny ", unix.SYS_PROCESS_VM_READV))
		wantEveryPath(t, earlier)
		wantEveryPath(t, dial(t, n, server.greeting))
	})
	t.Run("memfd_create", func(t *testing.T) {
		var book logBook
		server := startSubject(t)
		server.ask(fmt.Sprint("deny ", unix.SYS_MEMFD_CREATE))
		e := dial(t, openNode(t, Config{Logger: book.logger()}), server.greeting)
		eventually(t, "the reason", func() bool { return book.count("memfd_create: operation not permitted") == 1 })
		server.settle(startFlood(soon(t), e, 3, 24).stop(t))
		awaitOrdered(t, e, "tcp/lo")
	})
}

// socketDir is short, as the path of a socket must be.
func socketDir(t *testing.T) string {
	directory, err := os.MkdirTemp("", "")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(directory)) })
	return directory
}

func awaitRejection(t *testing.T, e *Endpoint, lane, reason string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("lanes: %+v", e.Snapshot().Lanes)
		}
	}()
	eventually(t, lane+" to be rejected with "+reason, func() bool {
		l := laneNamed(e, lane)
		return l.State == LaneRejected && strings.Contains(l.Reason, reason)
	})
}

func TestSocketDir(t *testing.T) {
	t.Parallel()
	directory := socketDir(t)
	// Containers may each see the volume under another name.
	alias := filepath.Join(socketDir(t), "volume")
	must(t, os.Symlink(directory, alias))
	p := connect(t, Config{SocketDir: alias}, Config{SocketDir: directory})
	awaitOrdered(t, p.out, "shm")
	wantTraffic(t, p.out, p.server)
	sockets, err := filepath.Glob(filepath.Join(directory, "*"))
	if must(t, err); len(sockets) != 1 {
		t.Fatalf("the directory holds %v", sockets)
	}

	stray, err := net.Dial("unix", sockets[0])
	must(t, err)
	defer stray.Close()
	fmt.Fprint(stray, httpRequest)
	_, _ = io.Copy(io.Discard, stray) // until the node drops it
	eventually(t, "the stray to be counted", func() bool { return recorded(p.server, "not a Wasmlane node") == 1 })

	for reason, config := range map[string]Config{"this node has no SocketDir": {}, "shared SocketDir": {SocketDir: socketDir(t)}} {
		e := dial(t, openNode(t, config), p.out.address)
		awaitRejection(t, e, "shm", reason)
		wantTraffic(t, e, p.server)
	}
	must(t, p.server.Close())
	if _, err := os.Stat(sockets[0]); err == nil {
		t.Error("the socket is left")
	}

	p = connect(t, Config{}, Config{SocketDir: filepath.Join(directory, "absent")})
	awaitRejection(t, p.out, "shm", "no such file or directory")
	if wantTraffic(t, p.out, p.server); recorded(p.server, "absent") != 1 {
		t.Errorf("%+v", p.server.Snapshot().Errors)
	}
}

func TestNextNodeRemovesTheSocketOfAKilledOne(t *testing.T) {
	t.Parallel()
	directory := socketDir(t)
	files := func() []string { return orPanic(filepath.Glob(filepath.Join(directory, "*"))) }
	startSubject(t, "WASMLANE_SOCKET_DIR="+directory).kill()
	orphan := files()[0]
	// These stay: a file that is no socket, the socket of another kernel, and that of a live node.
	must(t, os.WriteFile(orphan+".txt", nil, 0o600))
	must(t, os.Link(orphan, filepath.Join(directory, "wasmlane-elsewhere-A")))
	config := Config{SocketDir: directory}
	live := listen(t, openNode(t, config))
	kept := slices.DeleteFunc(files(), func(file string) bool { return file == orphan })
	for _, file := range files() {
		must(t, os.Chtimes(file, time.Time{}, time.Now().Add(-time.Minute)))
	}

	next := openNode(t, config)
	listen(t, next)
	awaitOrdered(t, dial(t, next, live), "shm")
	if must(t, next.Close()); len(kept) != 3 || !slices.Equal(files(), kept) {
		t.Errorf("the directory holds %v, want %v", files(), kept)
	}
}
