package costs

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

const (
	pullMethod = "pull"
	workMethod = "work"
	// handlerWork is too long for a handler to count as quick.
	handlerWork = 50 * time.Microsecond
	idleTag     = workTag + 2

	serialCalls     = "Call from one goroutine"
	serialBulkCalls = "Call with a bulk handle from one goroutine"
)

// callLoads are calls as a service sees them: from many goroutines, to handlers that take time or pull data.
func callLoads() []Workload {
	all := []Workload{
		{Name: serialCalls, run: callers(1, trial.echo)},
		{Name: "Call from 4 goroutines in sum", Beside: serialCalls, run: callers(4, trial.echo)},
		{Name: "Call from 32 goroutines in sum", Beside: serialCalls, run: callers(inFlight, trial.echo)},
		{Name: serialBulkCalls, run: callers(1, trial.pullPayload)},
		{Name: "Call with a bulk handle from 32 goroutines in sum", Beside: serialBulkCalls, run: callers(inFlight, trial.pullPayload)},
		{Name: "Call round trip to a handler that works for 50 µs", Trips: true, Beside: plainCall, run: trial.callWorker},
		{Name: "Call round trip beside a blocked receive", Trips: true, Beside: plainCall, run: trial.callBesideReceive},
	}
	for i := range all {
		all[i].Family, all[i].Sizes = Load, []int{smallSize}
	}
	return all
}

func (t trial) echo() error { return t.checkEcho(t.ep.Call(t.ctx, echoBytesMethod, t.payload)) }

// pullPayload makes a call whose handler pulls it.
func (t trial) pullPayload() error {
	_, err := t.ep.Call(t.ctx, pullMethod, nil, core.Pullable(t.payload))
	return err
}

func callers(count int, call func(trial) error) func(trial) (Timing, error) {
	return func(t trial) (Timing, error) {
		return t.together(slices.Repeat([]func() (int, error){func() (int, error) {
			return keepUp(t.length, clockEvery, func(n int) error { return repeat(n, func() error { return call(t) }) })
		}}, count))
	}
}

func (t trial) call() (Timing, error)         { return t.trips(t.echo) }
func (t trial) callWithBulk() (Timing, error) { return t.trips(t.pullPayload) }

func (t trial) callWorker() (Timing, error) {
	return t.trips(func() error { return t.checkEcho(t.ep.Call(t.ctx, workMethod, t.payload)) })
}

// callBesideReceive times calls while another goroutine waits for a tag that never comes.
func (t trial) callBesideReceive() (Timing, error) {
	ctx, cancel := context.WithCancel(t.ctx)
	ended := make(chan error)
	go func() {
		_, err := t.ep.RecvTag(ctx, idleTag, core.ExactTag, nil)
		ended <- err
	}()
	timing, err := t.call()
	cancel()
	if cause := <-ended; !errors.Is(cause, context.Canceled) {
		err = errors.Join(err, errors.New("the receive did not stay blocked"), cause)
	}
	return timing, err
}

func serveCalls(node *core.Node) {
	node.HandleCall(echoBytesMethod, func(_ context.Context, call core.Call) ([]byte, error) { return call.Request, nil })
	node.HandleCall(workMethod, func(_ context.Context, call core.Call) ([]byte, error) {
		for start := time.Now(); time.Since(start) < handlerWork; {
			continue
		}
		return call.Request, nil
	})
	rooms := sync.Pool{New: func() any { return new([]byte) }}
	node.HandleCall(pullMethod, func(ctx context.Context, call core.Call) ([]byte, error) {
		room, size := rooms.Get().(*[]byte), call.Bulk[0].Size()
		defer rooms.Put(room)
		*room = slices.Grow((*room)[:0], size)[:size]
		return nil, call.Bulk[0].Pull(ctx, 0, *room)
	})
}
