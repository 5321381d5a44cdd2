package session

import (
	"sync/atomic"
	"testing"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/budget"
	"github.com/wasmlane/wasmlane/internal/progress"
)

// A stubLane counts the writes that a socket would make. It wakes nobody, so only the test polls.
type stubLane struct {
	hostfabric.Lane
	held, writes atomic.Int32
	// arrive, if set, makes a frame for each Poll.
	arrive func() []byte
}

func (l *stubLane) Post(frames []hostfabric.Frame, more bool) (int, error) {
	if l.held.Add(int32(len(frames))); !more && l.held.Swap(0) > 0 {
		l.writes.Add(1)
	}
	return len(frames), nil
}

func (l *stubLane) Poll(arrivals []hostfabric.Arrival) (int, error) {
	if l.arrive == nil {
		return 0, nil
	}
	arrivals[0] = hostfabric.Arrival{Data: l.arrive()}
	return 1, nil
}

func (l *stubLane) WakeOnArrival() bool { return true }

type noBulk struct{ Bulk }

func (noBulk) Pending() bool { return false }

func stubSession(t *testing.T) (*Session, *stubLane) {
	engine := progress.NewEngine(0, false, func() {})
	t.Cleanup(func() { _ = engine.Close(t.Context()) }) // It only dismisses the goroutines.
	s, stub := New(Config{Engine: engine, Credit: budget.New(0), Replay: 1 << 20}), new(stubLane)
	s.SetBulk(noBulk{})
	lane := s.NewLane(1, "stub")
	lane.driver, lane.info.Coalesce = stub, true
	s.lanes, s.rx.current, s.tx.ordered, s.tx.stalled = []*Lane{lane}, lane, lane, false
	return s, stub
}
