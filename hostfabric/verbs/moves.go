//go:build verbs && linux && cgo

package verbs

import (
	"sync/atomic"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/verbs/internal/ibv"
)

const (
	// Frames share the queue pair with moves, and wait behind at most this much.
	maxMovingBytes = 4 << 20
	maxMovingWorks = queueDepth / 2
	// confirmEvery bounds the writes that one read confirms.
	confirmEvery = 16
	// A lone move is posted at once. Behind burstMoves others, those of up to maxGathered
	// bytes gather for one post, until none has come for gatherReads reads.
	// An attempt to arm the lane counts as armReads of them, and is woken at once.
	burstMoves  = 2
	maxGathered = 256 << 10
	gatherReads = 64
	armReads    = 8
)

// moves is a queue as a hostfabric.Mover.
//
// A write's completion says only that the peer's card has the bytes. They may not
// be in memory yet, where a message on another lane could overtake them. A read
// that follows pushes them there, so a write counts as ended only with a read.
type moves struct {
	peerProbe hostfabric.Place
	waiting   []hostfabric.Move
	// Of the moves that have begun, a read has been posted behind covered, and moved have ended.
	begun, covered, moved uint64
	movingBytes           int
	gathering             int
	bursting              bool
	// published is moved as of the last Read.
	published atomic.Uint64
}

func (q *queue) Pinner() hostfabric.Pinner { return q.device }

func (q *queue) Moved() uint64 { return q.published.Load() }

func (q *queue) publishMovedLocked() {
	if q.published.Load() != q.moved {
		q.published.Store(q.moved)
	}
}

func (q *queue) Start(move hostfabric.Move) {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	q.waiting = append(q.waiting, move)
	if !q.bursting && q.begun-q.moved < burstMoves || len(q.waiting) >= confirmEvery || move.Length > maxGathered {
		q.releaseMovesLocked()
		return
	}
	q.gathering = gatherReads
	q.arrivedLocked() // so that somebody reads the lane, or arms it
}

// releaseMovesLocked ends a gathering. One that gained nothing also ends the burst.
func (q *queue) releaseMovesLocked() {
	q.gathering, q.bursting = 0, len(q.waiting) > 1
	q.advanceLocked()
}

func (q *queue) startMovesLocked() {
	started := 0
	for _, move := range q.waiting {
		if q.gathering > 0 || q.movingBytes >= maxMovingBytes || q.begun-q.moved >= maxMovingWorks || !q.hasRoomLocked(2) {
			break
		}
		started, q.begun, q.movingBytes = started+1, q.begun+1, q.movingBytes+move.Length
		switch {
		case move.Length == 0: // It was recalled, and ends with the next read.
		case move.Write:
			aim(q.addLocked(ibv.Write, work{moveBytes: move.Length}), move)
		default:
			q.readLocked(move, move.Length)
		}
		if q.begun-q.covered >= confirmEvery {
			q.confirmLocked()
		}
	}
	if started > 0 {
		q.waiting = q.waiting[:copy(q.waiting, q.waiting[started:])]
	}
	// While a read is out, later writes gather for the next.
	if q.begun > q.covered && q.covered == q.moved && q.hasRoomLocked(1) {
		q.confirmLocked()
	}
}

func (q *queue) confirmLocked() {
	q.readLocked(hostfabric.Move{Local: q.device.probed, Remote: q.peerProbe, Length: 1}, 0)
}

func (q *queue) readLocked(move hostfabric.Move, counted int) {
	q.covered = q.begun
	w := q.addLocked(ibv.Read, work{moved: q.begun, moveBytes: counted})
	w.Flags = ibv.Signalled
	aim(w, move)
}

func aim(w *ibv.Work, move hostfabric.Move) {
	w.Address, w.LKey, w.Length = move.Local.Address, uint32(move.Local.Key), uint32(move.Length)
	w.Remote, w.RKey = move.Remote.Address, uint32(move.Remote.Key)
}

func (q *queue) Recall(number uint64) (failed bool) {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	if number > q.begun {
		q.waiting[number-q.begun-1].Length = 0
		return false
	}
	if q.settleLocked(func() bool { return q.moved >= number }); q.moved >= number {
		return false
	}
	q.destroyLocked(errRecalled)
	return true
}
