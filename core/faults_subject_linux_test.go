package core

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A subject is a peer process that is the "server", and that also takes orders and reports on itself.
type subject struct {
	node  *Node
	peers []*Endpoint
	hoard []*os.File

	pings, transfers, failedTransfers atomic.Int64
	resting                           atomic.Bool
	pingFailure                       atomic.Pointer[error]
}

// A checkup is what a subject says of itself.
type checkup struct {
	Pings, Transfers, FailedTransfers int64
	PingFailure                       string
	CPU                               time.Duration
	Spinners                          int
	Snapshot                          Snapshot
}

// A footprint is what a process holds.
type footprint struct{ Descriptors, Goroutines, SharedMappings, Mappings, HeapKiB, ResidentKiB int }

func init() {
	roles["subject"] = func(n *Node, args []string) (string, func(string) string) {
		s := &subject{node: n}
		n.HandleCall("ping", echoCall)
		n.HandleCall("bulk", s.moveBulk)
		n.HandleCall("check", func(_ context.Context, call Call) ([]byte, error) {
			return nil, same(nil, call.Request, payload(0, len(call.Request)))
		})
		n.Handle(sinkHandler, func(Message) {})
		address, ledger := roles["server"](n, args)
		return address, func(line string) string {
			if line == "ledger" {
				return ledger(line)
			}
			words := strings.Fields(line)
			return s.obey(words[0], words[1:])
		}
	}
}

const sinkHandler HandlerID = 20

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *subject) obey(order string, args []string) string {
	ctx := context.Background()
	switch order {
	case "dial":
		for _, address := range args {
			s.peers = append(s.peers, orPanic(s.node.Dial(ctx, address)))
		}
	case "listen":
		return orPanic(s.node.Listen(args[0]))
	case "ping":
		for range orPanic(strconv.Atoi(args[0])) {
			s.pingAll()
		}
	case "keep-pinging":
		go func() {
			for range time.Tick(10 * time.Millisecond) {
				if !s.resting.Load() {
					s.pingAll()
				}
			}
		}()
	case "rest":
		s.resting.Store(true)
	case "keep-busy":
		keepBusy(s.peers[0])
	case "send-huge":
		s.peers[0].StartSendTag(ctx, 1, make([]byte, hugeMessage))
	case "hoard-descriptors":
		s.hoardDescriptors(orPanic(strconv.Atoi(args[0])))
	case "deny":
		denySystemCall(orPanic(strconv.Atoi(args[0])))
	case "become-nobody":
		orPanic(0, syscall.Setuid(65534))
	case "footprint":
		return string(orPanic(json.Marshal(measureFootprint())))
	case "checkup":
		return string(orPanic(json.Marshal(s.checkup())))
	default:
		panic(order)
	}
	return "done"
}

func (s *subject) pingAll() {
	for _, e := range s.peers {
		reply, err := e.Call(context.Background(), "ping", []byte("ping"))
		if err = same(err, reply, []byte("ping")); err != nil {
			s.pingFailure.CompareAndSwap(nil, &err)
		}
	}
	s.pings.Add(1)
}

const (
	bulkCalls   = 16
	bulkBytes   = 100_000_000
	hugeMessage = 256 << 20
)

// keepBusy keeps bulk calls in flight in both directions, beside large messages, loans and puts to mapped memory.
func keepBusy(e *Endpoint) {
	ctx := context.Background()
	forever := func(operation func() error) {
		go func() {
			for {
				orPanic(0, operation())
			}
		}()
	}
	var key Key
	orPanic(0, key.UnmarshalBinary(orPanic(e.Call(ctx, "key", []byte("Alloc")))))
	data, loan := make([]byte, bulkBytes), orPanic(e.NewLoan(largeSize))
	orPanic(0, e.Put(ctx, key, 0, data[:largeSize]))
	orPanic(0, e.Lend(ctx, sinkHandler, nil, loan, largeSize))
	forever(func() error { return e.Lend(ctx, sinkHandler, nil, loan, largeSize) })
	forever(func() error { return e.Send(ctx, sinkHandler, nil, data[:8<<20]) })
	for i := range bulkCalls {
		request, bulk := "pull", Pullable(data)
		if i%2 == 1 {
			request, bulk = "push", Pushable(orPanic(unix.Mmap(-1, 0, bulkBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)))
		}
		forever(func() error {
			_, err := e.Call(ctx, "bulk", []byte(request), bulk)
			return err
		})
	}
}

// moveBulk goes through the caller's buffer piece by piece, as a storage server would.
func (s *subject) moveBulk(ctx context.Context, call Call) (_ []byte, err error) {
	s.transfers.Add(1)
	defer s.transfers.Add(-1)
	piece, move := make([]byte, bulkBytes/100), call.Bulk[0].Pull
	if string(call.Request) == "push" {
		move = call.Bulk[0].Push
	}
	for offset := 0; offset < bulkBytes && err == nil; offset += len(piece) {
		err = move(ctx, offset, piece)
	}
	if err != nil {
		s.failedTransfers.Add(1)
	}
	return nil, err
}

// hoardDescriptors opens all that the process may but spare of them, or gives them all back if spare is negative.
func (s *subject) hoardDescriptors(spare int) {
	if spare >= 0 {
		orPanic(0, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: 128}))
		for file, err := os.Open(os.DevNull); err == nil; file, err = os.Open(os.DevNull) {
			s.hoard = append(s.hoard, file)
		}
	}
	for ; spare != 0 && len(s.hoard) > 0; spare-- {
		s.hoard[0].Close()
		s.hoard = s.hoard[1:]
	}
}

// denySystemCall makes one fail in this process from now on, as a container's filter would.
func denySystemCall(number int) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(number), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	orPanic(0, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, failure := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if _, _, denied := unix.Syscall6(uintptr(number), 0, 0, 0, 0, 0, 0); failure != 0 || denied != unix.EPERM {
		panic(fmt.Sprintf("seccomp: %v; the call: %v", failure, denied))
	}
}

func (s *subject) checkup() checkup {
	var usage syscall.Rusage
	orPanic(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	c := checkup{
		Pings: s.pings.Load(), Transfers: s.transfers.Load(), FailedTransfers: s.failedTransfers.Load(),
		CPU: time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), Snapshot: s.node.Snapshot(),
	}
	c.Spinners = s.node.config.Spinners
	c.Snapshot.Errors = c.Snapshot.Errors[:min(len(c.Snapshot.Errors), 16)] // The answer must fit a line.
	if err := s.pingFailure.Load(); err != nil {
		c.PingFailure = (*err).Error()
	}
	return c
}

const sharedMappingName = "/memfd:wasmlane"

func measureFootprint() footprint {
	// Descriptors come first: a collection would close those that were only forgotten.
	maps := string(orPanic(os.ReadFile("/proc/self/maps")))
	f := footprint{
		Descriptors: len(orPanic(os.ReadDir("/proc/self/fd"))), Goroutines: runtime.NumGoroutine(),
		SharedMappings: strings.Count(maps, sharedMappingName), Mappings: strings.Count(maps, "\n"), HeapKiB: liveHeap() >> 10,
	}
	debug.FreeOSMemory()
	pages := strings.Fields(string(orPanic(os.ReadFile("/proc/self/statm"))))[1]
	f.ResidentKiB = orPanic(strconv.Atoi(pages)) * os.Getpagesize() >> 10
	return f
}

// startSubject starts one with the given settings, as NAME=value, and then any command to run it under.
func startSubject(t tb, setup ...string) *process {
	t.Helper()
	return startProcess(t, "subject", append([]string{"env", "GORACE=halt_on_error=1"}, setup...)...)
}

func (p *process) checkup() (c checkup) {
	p.t.Helper()
	if must(p.t, json.Unmarshal([]byte(p.ask("checkup")), &c)); c.PingFailure != "" {
		p.t.Fatalf("a ping failed: %s", c.PingFailure)
	}
	return c
}

func (p *process) footprint() (f footprint) {
	p.t.Helper()
	must(p.t, json.Unmarshal([]byte(p.ask("footprint")), &f))
	return f
}

// awaitOrdered waits until every endpoint of the process sends on a lane.
func (p *process) awaitOrdered(lane string) {
	p.t.Helper()
	eventually(p.t, "the peer to use "+lane, func() bool {
		endpoints := p.checkup().Snapshot.Endpoints
		for _, e := range endpoints {
			if e.Plan.Ordered != lane {
				return false
			}
		}
		return len(endpoints) > 0
	})
}
