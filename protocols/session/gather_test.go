package session

import (
	"runtime"
	"testing"

	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// tries allows for a stall that outlasts gatherLimit, or a preemption.
const tries = 1000

func TestCallsWaitForAWokenGoroutineAndNoLonger(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for range tries {
		s, lane := stubSession(t)
		var signal progress.Signal
		ticket, woke := signal.Ticket(), make(chan error)
		go func() { woke <- s.Wait(t.Context(), "the test", ticket) }()
		for !s.waits.any() {
			runtime.Gosched()
		}
		signal.Fire()
		sent := s.trySend(wire.Call, 1, nil, nil) && s.trySend(wire.Call, 2, nil, nil)
		s.task.Settle()
		held := lane.held.Load()
		if err := <-woke; err != nil || !sent || lane.held.Load() != 0 {
			t.Fatalf("sent: %v; %d frames are held after the wait ended with %v", sent, lane.held.Load(), err)
		}
		if held == 2 && lane.writes.Load() == 1 {
			return
		}
	}
	t.Error("the calls never shared a write")
}

type jobFunc func()

func (jobFunc) Brief() bool { return true }

func (f jobFunc) RunLocked() progress.Errand {
	f()
	return nil
}

func TestRepliesToABatchOfJobsShareAWrite(t *testing.T) {
	for range tries {
		s, lane := stubSession(t)
		for _, replies := range []bool{true, true, true, false} {
			s.rx.jobs.Push(jobFunc(func() {
				s.Unlock()
				if replies && !s.trySend(wire.Reply, 1, nil, nil) {
					t.Error("a reply was refused")
				}
				s.Resume()
			}))
		}
		for range 5 {
			(*source)(s).Poll(progress.Library)
		}
		if lane.held.Load() != 0 {
			t.Fatal("replies are held after the last job")
		}
		if lane.writes.Load() == 1 {
			return
		}
	}
	t.Error("the replies never shared a write")
}
