//go:build verbs && linux && cgo

package verbs

import (
	"errors"
	"math"
	"net"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/verbs/internal/ibv"
	"github.com/wasmlane/wasmlane/internal/cpu"
)

const (
	queueDepth = 128
	// signalEvery bounds a run of works that ask for no completion.
	signalEvery = 16
	// settleLimit is how long a lane that must stop waits for works that the device has, with its session locked.
	settleLimit = 100 * time.Millisecond
	// drainLimit is how long it then waits for an event that not every device sends,
	// and briefDrain how long once it has been missed.
	drainLimit = 20 * time.Millisecond
	briefDrain = time.Millisecond
)

// A queue is one lane's queue pair: a stream of bytes each way, and moves. device.mu guards all of it.
type queue struct {
	device *device
	pair   *ibv.QueuePair // nil once destroyed
	gid    GID
	wake   func()
	// failure is what Read says after the last bytes.
	failure                 error
	wantsArrival, wantsRoom bool
	starved, drained        bool

	// works holds those from retired to posted, by their ids. batch is the last of them, not yet given to the device.
	works           [queueDepth]work
	retired, posted uint64
	signalled       uint64
	batch           []ibv.Work

	stream
	moves
	courier
}

// A work is what to do when a request has completed.
type work struct {
	slot slot
	// moved is how many moves have then ended, and moveBytes this one's length if it is a move.
	moved     uint64
	moveBytes int
}

func (d *device) newQueue() (*queue, error) {
	pair, err := d.queues.NewQueuePair(d.port.Number, queueDepth)
	if err != nil {
		return nil, explainLimit(err, sharedMemory)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	q := &queue{device: d, pair: pair, wake: func() {}, failure: d.failure, stream: stream{credit: window}}
	d.lanes[pair.Number] = q
	return q, nil
}

// hasRoomLocked reports whether n more works fit. If only the device lacks room, it will say when it has some.
func (q *queue) hasRoomLocked(n int) bool {
	if q.pair == nil || int(q.posted-q.retired)+n > queueDepth {
		return false
	}
	if q.device.room < n {
		q.starveLocked()
		return false
	}
	return true
}

func (q *queue) starveLocked() {
	if !q.starved {
		q.starved = true
		q.device.starved = append(q.device.starved, q)
	}
}

// addLocked adds a request to the batch, which postLocked must end before the lock is let go.
func (q *queue) addLocked(op uint32, then work) *ibv.Work {
	d := q.device
	if len(q.batch) == ibv.Batch {
		q.postLocked()
	}
	q.batch = d.works[:len(q.batch)+1]
	w := &q.batch[len(q.batch)-1]
	w.ID, w.Op, w.Flags, w.Length, w.Immediate = q.posted, op, 0, 0, 0
	q.works[q.posted%queueDepth] = then
	q.posted++
	d.room--
	return w
}

// postLocked gives the batch to the device. A completion stands for all works before it,
// so only the last asks for one, and only if something waits for it or might come to.
func (q *queue) postLocked() {
	if len(q.batch) == 0 {
		return
	}
	d, urgent := q.device, false
	for i := range q.batch {
		then := &q.works[q.batch[i].ID%queueDepth]
		urgent = urgent || then.slot.data != nil
		if q.batch[i].Flags&ibv.Signalled != 0 {
			q.signalled = q.batch[i].ID + 1
		}
	}
	if urgent || q.posted-q.signalled >= signalEvery || d.room < d.fullRoom/2 {
		q.batch[len(q.batch)-1].Flags |= ibv.Signalled
		q.signalled = q.posted
	}
	q.handOverLocked(q.batch)
	q.batch = nil
}

func (q *queue) completedLocked(c *ibv.Completion) {
	err := c.Err()
	if err != nil {
		q.failLocked(err)
	}
	moved := q.moved
	for q.retired <= c.ID && q.retired < q.posted {
		if then := q.retireLocked(); err == nil {
			q.moved = max(q.moved, then.moved)
		}
	}
	if q.moved != moved {
		q.arrivedLocked()
	}
	q.advanceLocked()
}

func (q *queue) retireLocked() work {
	d, then := q.device, q.works[q.retired%queueDepth]
	q.retired++
	d.room++
	q.movingBytes -= then.moveBytes
	if then.slot.data != nil {
		d.free = append(d.free, then.slot)
	}
	return then
}

// advanceLocked uses room that may have come.
func (q *queue) advanceLocked() {
	if q.failure == nil {
		q.grantLocked()
		q.startMovesLocked()
		q.postLocked()
	}
	if q.wantsRoom && (q.failure != nil || q.writableLocked()) {
		q.wantsRoom = false
		q.wake()
	}
}

func (q *queue) arrivedLocked() {
	if q.wantsArrival {
		q.wantsArrival = false
		q.wake()
	}
}

func (q *queue) failLocked(cause error) {
	if q.failure == nil {
		q.failure = cause
		q.wantsArrival, q.wantsRoom = false, false
		q.wake()
	}
}

// awaitLocked polls until done, for at most limit. Other lanes go on meanwhile.
func (q *queue) awaitLocked(limit time.Duration, done func() bool) bool {
	d := q.device
	for start := cpu.Now(); ; {
		if d.pollLocked(); done() || cpu.Now()-start > limit {
			return done()
		}
		d.mu.Unlock()
		cpu.Nap(20 * time.Microsecond)
		d.mu.Lock()
	}
}

// settleLocked gives posted works a moment to end. The time that the courier waits for a core is not the device's fault, and does not count.
func (q *queue) settleLocked(done func() bool) {
	over := func() bool { return q.failure != nil || done() }
	q.awaitLocked(math.MaxInt64, func() bool { return !q.out || over() })
	q.awaitLocked(settleLimit, over)
}

var errRecalled = errors.New("it was reset to take back the buffer of a cancelled transfer")

// destroyLocked returns when the device no longer reaches any memory for this lane.
func (q *queue) destroyLocked(cause error) {
	d := q.device
	if q.failLocked(cause); q.pair == nil {
		return
	}
	q.awaitLocked(math.MaxInt64, func() bool { return !q.out })
	// A queue pair may hold a shared receive, which comes back only as a completion. Some
	// providers drop the completions of one that is destroyed, so they must be taken first.
	if q.pair.Break() == nil {
		limit := drainLimit
		if d.fabric.missedDrain.Load() {
			limit = briefDrain
		}
		d.fabric.missedDrain.Store(!q.awaitLocked(limit, func() bool {
			d.takeEventsLocked()
			return q.drained
		}))
		d.pollLocked()
	}
	q.pair.Close()
	delete(d.lanes, q.pair.Number)
	q.pair = nil
	d.pollLocked() // before another queue pair gets the number
	for q.retired < q.posted {
		q.retireLocked()
	}
	d.feedStarvedLocked()
}

// Close implements socket.Socket. What was written gets a moment to arrive.
func (q *queue) Close() error {
	d := q.device
	d.mu.Lock()
	q.waiting = nil
	if q.failure == nil && q.peerProbe != (hostfabric.Place{}) && q.hasRoomLocked(1) {
		w := q.addLocked(ibv.Send, work{})
		w.Immediate, w.Flags = goodbye, ibv.Signalled
		q.postLocked()
		q.settleLocked(func() bool { return q.retired == q.posted })
	}
	q.destroyLocked(net.ErrClosed)
	for _, message := range q.inbox {
		message.Free()
	}
	q.inbox = nil
	d.mu.Unlock()
	d.fabric.release(d)
	return nil
}
