package shm

import (
	"sync/atomic"

	"github.com/wasmlane/wasmlane/hostfabric"
)

var laneInfo = hostfabric.Info{
	Local:     true,
	Chunk:     64 << 10,
	EagerHint: EagerHint,
	Latency:   Latency,
	Bandwidth: Bandwidth,
}

type lane struct {
	bell *doorbell
	// free unmaps the rings and returns them to the budget.
	free func()

	out producer
	_   [64]byte // The two sides run on different cores.
	in  consumer

	kept, closed bool
}

// claim clears a sleeper's flag, and reports whether the caller must ring.
func claim(asleep *atomic.Uint32) bool { return asleep.Load() != 0 && asleep.Swap(0) != 0 }

func (l *lane) Info() hostfabric.Info { return laneInfo }

func (l *lane) Post(frames []hostfabric.Frame, _ bool) (n int, err error) {
	before := l.out.tail
	for ; n < len(frames); n++ {
		if err = l.out.put(frames[n].Head, frames[n].Body); err != nil {
			break
		}
	}
	if l.out.tail != before && claim(&l.out.control.consumerAsleep) {
		l.bell.ring()
	}
	return n, err
}

func (l *lane) WakeOnRoom() bool { return l.out.sleep() }

func (l *lane) Unread(yield func(frame []byte)) { l.out.unread(yield) }

func (l *lane) Poll(arrivals []hostfabric.Arrival) (int, error) {
	if l.in.head-l.in.released >= releaseStep {
		l.release()
	}
	// Read first: a peer that has hung up wrote its last frame before.
	hangUp := l.bell.failure()
	if l.in.head == l.in.released && l.in.empty() {
		return 0, hangUp
	}
	n, err := l.in.take(arrivals)
	if n > 0 || err != nil {
		return n, err
	}
	l.release()
	return 0, hangUp
}

func (l *lane) release() {
	if l.in.head != l.in.released && l.in.release() {
		l.bell.ring()
	}
}

// ReadRest is never needed: frames arrive whole.
func (l *lane) ReadRest([]byte) (int, error) { return 0, nil }

func (l *lane) Keep(run []hostfabric.Arrival) func() {
	l.in.hold(run)
	l.kept = true
	return func() {
		l.kept = false
		l.in.control.hole.Store(0)
		if l.closed {
			l.free()
		}
	}
}

func (l *lane) WakeOnArrival() bool {
	l.release()
	return l.in.sleep() && l.bell.failure() == nil
}

func (l *lane) Disarm() { l.in.control.consumerAsleep.Store(0) }

func (l *lane) Close() error {
	l.closed = true
	if !l.kept {
		l.free()
	}
	return l.bell.close()
}

// A lifeline is a lane without rings. It only tells when the peer has gone.
type lifeline struct {
	bell   *doorbell
	reason string
}

func (l lifeline) Info() hostfabric.Info { return hostfabric.Info{Unusable: l.reason, Local: true} }

func (l lifeline) Post([]hostfabric.Frame, bool) (int, error) { return 0, hostfabric.ErrFull }
func (l lifeline) WakeOnRoom() bool                           { return true }
func (l lifeline) Poll([]hostfabric.Arrival) (int, error)     { return 0, l.bell.failure() }
func (l lifeline) ReadRest([]byte) (int, error)               { return 0, nil }
func (l lifeline) Keep([]hostfabric.Arrival) func()           { return func() {} }
func (l lifeline) WakeOnArrival() bool                        { return l.bell.failure() == nil }
func (l lifeline) Close() error                               { return l.bell.close() }
