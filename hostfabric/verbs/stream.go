//go:build verbs && linux && cgo

package verbs

import (
	"errors"

	"github.com/wasmlane/wasmlane/hostfabric/verbs/internal/ibv"
	"github.com/wasmlane/wasmlane/internal/bufpool"
	"github.com/wasmlane/wasmlane/internal/fault"
)

const (
	// window is how many sends with data may be on their way or unread. Each send's
	// immediate word returns credit for those that were read; an empty send takes none.
	window     = 64
	creditMask = 0xffff
	goodbye    = 1 << 31
)

// A stream is a queue as a socket.Socket.
type stream struct {
	// credit is the sends that this side may still make, and owed those of the peer's that it has read.
	credit, owed int
	// inbox holds what has come, from head; taken bytes of the first have been read.
	inbox       []*bufpool.Buffer
	head, taken int
	// into is the free part of a Read's buffer, while that Read is polling.
	into []byte
}

// Write implements socket.Socket.
func (q *queue) Write(first, second []byte) (int, error) {
	d := q.device
	d.mu.Lock()
	defer d.mu.Unlock()
	total := len(first) + len(second)
	if q.credit*slotSize < total || len(d.free)*slotSize < total || q.posted-q.retired >= queueDepth/2 {
		d.pollLocked()
	}
	if q.failure != nil {
		return 0, q.failure
	}
	for len(first)+len(second) > 0 && q.credit > 0 && q.hasRoomLocked(1) {
		var w *ibv.Work
		var space []byte
		if len(first)+len(second) <= q.pair.Inline {
			w = q.addLocked(ibv.Send, work{})
			w.Flags, space = ibv.Inline, w.Data[:]
		} else if s, ok := d.takeSlotLocked(); ok {
			w = q.addLocked(ibv.Send, work{slot: s})
			w.Address, w.LKey, space = s.Address, uint32(s.Key), s.data
		} else {
			q.starveLocked()
			break
		}
		n := copy(space, first)
		m := copy(space[n:], second)
		first, second = first[n:], second[m:]
		w.Length, w.Immediate = uint32(n+m), uint32(q.owed)
		q.credit, q.owed = q.credit-1, 0
	}
	q.postLocked()
	return total - len(first) - len(second), nil
}

func (q *queue) writableLocked() bool { return q.credit > 0 && !q.starved && q.hasRoomLocked(1) }

// grantLocked returns credit that no data has taken along.
func (q *queue) grantLocked() {
	if q.owed >= window/4 && q.hasRoomLocked(1) {
		q.addLocked(ibv.Send, work{}).Immediate, q.owed = uint32(q.owed), 0
	}
}

var errClosedByPeer = errors.New("the peer closed it")

// receivedLocked copies a message out of its shared slot.
func (q *queue) receivedLocked(c *ibv.Completion, data []byte) {
	if err := c.Err(); err != nil {
		q.failLocked(err)
		return
	}
	q.credit += int(c.Immediate & creditMask)
	idle := len(data) == 0 && c.Immediate&creditMask == 0 && (c.Immediate&goodbye == 0 || q.failure != nil)
	switch {
	case idle || q.credit > window || len(data) > 0 && len(q.inbox)-q.head >= window:
		q.failLocked(fault.Violation("the peer sent more than its credit, or granted more than its window"))
		// Or it could keep the device polling for ever.
		_ = q.pair.Break() // Close will destroy it in any case.
		return
	case c.Immediate&goodbye != 0:
		q.failLocked(errClosedByPeer)
	case len(data) == 0:
	case q.head == len(q.inbox) && len(data) <= len(q.into):
		q.into = q.into[copy(q.into, data):]
		q.owed++
	default:
		q.inbox = append(q.inbox, bufpool.Copy(data))
		q.arrivedLocked()
	}
	q.advanceLocked()
}

// Read implements socket.Socket. Reading ahead would save nothing here.
func (q *queue) Read(first, _ []byte) (int, error) {
	d := q.device
	d.mu.Lock()
	defer d.mu.Unlock()
	if q.gathering == 1 {
		q.releaseMovesLocked()
	}
	q.gathering = max(q.gathering-1, 0)
	d.read, q.into = true, first
	q.emptyInboxLocked()
	if len(q.into) > 0 {
		d.pollLocked()
		q.emptyInboxLocked()
	}
	n := len(first) - len(q.into)
	q.into = nil
	if q.publishMovedLocked(); n == 0 {
		return 0, q.failure
	}
	q.advanceLocked()
	return n, nil
}

func (q *queue) emptyInboxLocked() {
	for q.head < len(q.inbox) && len(q.into) > 0 {
		message := q.inbox[q.head]
		n := copy(q.into, message.B[q.taken:])
		if q.into, q.taken = q.into[n:], q.taken+n; q.taken == len(message.B) {
			message.Free()
			q.inbox[q.head] = nil
			q.head, q.taken, q.owed = q.head+1, 0, q.owed+1
		}
	}
	if q.head >= window || q.head == len(q.inbox) {
		left := copy(q.inbox, q.inbox[q.head:])
		clear(q.inbox[left:])
		q.inbox, q.head = q.inbox[:left], 0
	}
}

// WakeOnReadable implements socket.Socket.
func (q *queue) WakeOnReadable() {
	d := q.device
	d.mu.Lock()
	defer d.mu.Unlock()
	if q.gathering > armReads {
		q.gathering -= armReads
		q.wake()
		return
	}
	if q.gathering > 0 {
		q.releaseMovesLocked()
	}
	q.wantsArrival = true
	if d.listenLocked(); q.head < len(q.inbox) || q.failure != nil || q.moved != q.published.Load() {
		q.arrivedLocked()
	}
}

// WakeOnWritable implements socket.Socket.
func (q *queue) WakeOnWritable() {
	d := q.device
	d.mu.Lock()
	defer d.mu.Unlock()
	q.wantsRoom = true
	d.listenLocked()
	q.advanceLocked()
}
