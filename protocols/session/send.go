package session

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

const (
	unlimited   = math.MaxUint64
	answerSlack = 32 << 20
)

type sender struct {
	// work says that pump has something to do. It is written under mu.
	work atomic.Bool
	// room fires when a waiting Send should look again.
	room progress.Signal
	// crowd counts the senders who wait for mu, of whom door lets one compete.
	crowd atomic.Int32
	door  sync.Mutex
	_     [64]byte

	mu      sync.Mutex
	refusal error // set once the session is closing
	ordered *Lane
	// stalled says that a frame cannot go straight to the ordered lane.
	stalled bool
	// stuck says that the last chunk found no lane with room, and that nothing has changed since.
	stuck bool
	// next is the next sequence number. The peer has all before acked, and all
	// of the users' data comes before dataEnd.
	next, acked, dataEnd uint64
	// flushes counts the Flush frames. The peer has answered one that followed flushedTo,
	// and so has also said what it refused of the frames before.
	flushes, flushedTo uint64
	// sent holds what a lane that retains nothing has taken, and unsent what no lane has.
	sent, unsent fifo.Frames
	credit       [wire.Classes]allowance
	// status is the latest word to the peer, and statusDue says that no lane has it yet.
	status    [wire.HeaderSize + 8*wire.Classes]byte
	statusDue bool
	burst     burst
	sizes     histogram
	// laneChanges counts moves of the ordered lane away from lastOrdered.
	laneChanges uint64
	lastOrdered string

	frames  [32]hostfabric.Frame
	scratch [wire.HeaderSize + wire.MaxHead]byte
}

// kept returns the bytes that wait for the peer's acknowledgement.
func (tx *sender) kept() int { return tx.sent.Size() + tx.unsent.Size() }

// An allowance is the sender's view of one class's credit.
type allowance struct {
	spent, limit uint64
	// queue holds frames from Enqueue that wait for credit. They go first.
	queue            fifo.Frames
	queued, dequeued uint64
	// question is the flush by which askForCredit asked, when askedAt had been spent.
	askedAt, question uint64
}

func (a *allowance) covers(cost uint64) bool { return a.spent+cost <= a.limit && a.queue.Empty() }

// Send commits a sequenced frame of head and then body, once there is credit
// and room. Both are copied. After an error nothing was sent.
func (s *Session) Send(ctx context.Context, kind wire.Kind, arg uint64, head, body []byte) error {
	if ctx.Err() == nil && s.SendAtOnce(kind, arg, head, body) {
		return nil
	}
	return s.sendWhenAble(ctx, kind, arg, head, body)
}

// SendAtOnce is the whole of the usual Send. If it returns false, nothing was
// sent, and Send or Enqueue will find out why, or get past it.
//
// It is the shortest way into a ring, on which hardly a value outlives a call. All else is left to trySend.
func (s *Session) SendAtOnce(kind wire.Kind, arg uint64, head, body []byte) bool {
	tx := &s.tx
	if len(head) > 0 || s.Sharing() == nil || !tx.mu.TryLock() {
		return s.trySend(kind, arg, head, body)
	}
	trait, lane := &wire.Traits[kind], tx.ordered
	credit, cost := &tx.credit[trait.Class], uint64(trait.Overhead)+uint64(len(body))
	if !s.admitsLocked(credit, cost) || lane.retainer == nil {
		tx.mu.Unlock()
		return false
	}
	raceSent()
	if !lane.retainer.Put(wire.FirstWord(kind, tx.next), arg, nil, body) {
		tx.mu.Unlock()
		return false
	}
	credit.spent += cost
	lane.sent += wire.HeaderSize + uint64(len(body))
	s.committedLocked(trait, len(body))
	tx.mu.Unlock()
	return true
}

func (s *Session) admitsLocked(credit *allowance, cost uint64) bool {
	tx := &s.tx
	return !tx.stalled && tx.refusal == nil && credit.covers(cost) && tx.sent.Size() < s.config.Replay
}

// trySend sends a frame if there is credit and room.
func (s *Session) trySend(kind wire.Kind, arg uint64, head, body []byte) bool {
	tx := &s.tx
	trait := &wire.Traits[kind]
	if trait.Trip {
		tx.mu.Lock() // Its sender soon waits for the answer, and so has no use for a turn.
	} else if !tx.mu.TryLock() {
		tx.queueUp()
	}
	lane := tx.ordered
	length := uint64(len(head) + len(body))
	credit, cost := &tx.credit[trait.Class], uint64(trait.Overhead)+length
	if !s.admitsLocked(credit, cost) {
		tx.mu.Unlock()
		return false
	}
	credit.spent += cost
	raceSent()
	// A copy of head lets the caller keep it on its stack.
	var own []byte
	if len(head) > 0 {
		own = tx.scratch[wire.HeaderSize:][:copy(tx.scratch[wire.HeaderSize:], head)]
	}
	if lane.retainer != nil && lane.retainer.Put(wire.FirstWord(kind, tx.next), arg, own, body) {
		lane.sent += wire.HeaderSize + length
		s.committedLocked(trait, len(body))
	} else {
		s.commitLocked(kind, arg, head, body, false)
	}
	tx.mu.Unlock()
	return true
}

// senderTurn is how long one of many senders keeps the lock to itself.
const senderTurn = 20 * time.Microsecond

// queueUp takes mu for a sender who found it taken. A crowd goes in turns, since
// passing the lock and the ring from core to core costs more than a send.
func (tx *sender) queueUp() {
	tx.crowd.Add(1)
	tx.door.Lock()
	if tx.crowd.Load() > 1 {
		cpu.Spin(senderTurn)
	}
	tx.mu.Lock()
	tx.crowd.Add(-1)
	tx.door.Unlock()
}

func (s *Session) sendWhenAble(ctx context.Context, kind wire.Kind, arg uint64, head, body []byte) error {
	tx, trait := &s.tx, &wire.Traits[kind]
	credit, cost := &tx.credit[trait.Class], kind.Cost(len(head)+len(body))
	for err := ctx.Err(); ; {
		if err != nil {
			return fault.NotSent(err)
		}
		ticket := tx.room.Ticket()
		if s.trySend(kind, arg, head, body) {
			return nil
		}
		tx.mu.Lock()
		covered := credit.covers(cost)
		err = tx.refusal
		tx.mu.Unlock()
		switch {
		case err != nil:
		case covered:
			err = s.Wait(ctx, "room on a lane", ticket)
		case trait.Class != wire.Tags:
			err = s.Wait(ctx, "credit: the peer is not consuming what it was sent", ticket)
		default:
			if err = s.askForCredit(ctx, credit, ticket); errors.Is(err, ErrNoCredit) {
				return err
			}
		}
	}
}

// ErrNoCredit is Send's answer for a tag when the peer holds as many unmatched
// ones as it will. Waiting could deadlock: the receiver may want a later tag first.
var ErrNoCredit = errors.New("no credit")

// askForCredit tells credit that is on its way from credit that will not come.
// The peer grants what it can before it answers a flush.
func (s *Session) askForCredit(ctx context.Context, credit *allowance, room progress.Ticket) error {
	s.tx.mu.Lock()
	if credit.askedAt != credit.spent {
		credit.askedAt, credit.question = credit.spent, s.askFlushLocked()
	}
	question := credit.question
	s.tx.mu.Unlock()
	answer := s.flushes.answer.Ticket()
	if s.flushes.answered.Load() >= question && !room.Ready() {
		return ErrNoCredit
	}
	return s.Wait(ctx, "credit for tags", room, answer)
}

// Enqueue is Send for those who must not wait. A frame without credit joins a
// bounded queue. The session may be locked.
func (s *Session) Enqueue(kind wire.Kind, arg uint64, head, body []byte) error {
	if s.trySend(kind, arg, head, body) {
		return nil
	}
	tx := &s.tx
	credit, cost := &tx.credit[wire.Traits[kind].Class], kind.Cost(len(head)+len(body))
	var err error
	tx.mu.Lock()
	switch {
	case tx.refusal != nil:
		err = fault.NotSent(tx.refusal)
	case credit.queue.Size() >= s.config.Queue || tx.kept() >= s.config.Replay+s.config.Queue:
		err = fault.NotSent(fmt.Errorf("%w: %d bytes of replies wait for the peer", fault.ErrBudget, credit.queue.Size()+tx.kept()))
	case credit.covers(cost):
		credit.spent += cost
		s.commitLocked(kind, arg, head, body, false)
	default:
		credit.queue.Push(tx.compose(wire.Header{Kind: kind, Arg: arg}, head), body)
		credit.queued++
	}
	tx.mu.Unlock()
	return err
}

// ControlLocked commits a frame that needs no credit. It never waits, and does
// nothing once the session has ended.
func (s *Session) ControlLocked(kind wire.Kind, arg uint64, head, body []byte) {
	if s.cause != nil {
		return
	}
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	// A correct peer runs out of credit, and so of questions, long before this.
	if s.tx.kept() > 2*(s.config.Replay+s.config.Queue)+answerSlack {
		s.rx.farewell = fault.Violation("the peer asks for answers and acknowledges none")
		s.task.Wake()
	}
	// A poll pumps before it ends, so its answers can share one system call.
	s.commitLocked(kind, arg, head, body, s.rx.pass.polling)
}

func (tx *sender) compose(header wire.Header, head []byte) []byte {
	frame := tx.scratch[:wire.HeaderSize+len(head)]
	header.Put(frame)
	if len(head) > 0 {
		copy(frame[wire.HeaderSize:], head)
	}
	return frame
}

// commitLocked gives a frame its sequence number. From here on it arrives, or the session ends.
func (s *Session) commitLocked(kind wire.Kind, arg uint64, head, body []byte, pumpFollows bool) {
	tx, trait := &s.tx, &wire.Traits[kind]
	frame := tx.compose(wire.Header{Kind: kind, Position: tx.next, Arg: arg}, head)
	lane := tx.ordered
	switch {
	case tx.stalled:
		tx.unsent.Push(frame, body)
	case !s.postFrameLocked(lane, frame, body, false, lane.info.Coalesce && s.holdLocked(trait, pumpFollows)):
		tx.unsent.Push(frame, body)
		tx.stalled = true
	default:
		lane.sent += uint64(len(frame) + len(body))
		if lane.retainer == nil {
			tx.sent.Push(frame, body)
			tx.burst.posted()
		}
	}
	s.committedLocked(trait, len(body))
}

func (s *Session) committedLocked(trait *wire.Trait, bodyLength int) {
	tx := &s.tx
	if tx.next++; trait.Data {
		tx.dataEnd = tx.next
		tx.sizes[bucket(bodyLength)] += uint64(trait.Payloads)
	}
	if s.heard.Load() && (trait.Data || trait.Answer) {
		s.heard.Store(false)
	}
}

// postLocked offers an unsequenced frame to a lane, and reports whether it was taken.
func (s *Session) postLocked(lane *Lane, head, body []byte) bool {
	return s.postFrameLocked(lane, head, body, false, false)
}

func (s *Session) postFrameLocked(lane *Lane, head, body []byte, bulk, more bool) bool {
	raceSent()
	one := s.tx.frames[:1]
	one[0].Head, one[0].Body, one[0].Bulk = head, body, bulk
	n, err := lane.driver.Post(one, more)
	one[0].Body = nil
	if err != nil {
		s.postFailedLocked(lane, err)
	}
	return n == 1
}

func (s *Session) postFailedLocked(lane *Lane, err error) {
	if errors.Is(err, hostfabric.ErrFull) {
		lane.full = true
		s.tx.work.Store(true)
		s.task.Wake()
		return
	}
	// Removing a lane takes both locks, and what it has received may still be read.
	lane.sendFailure.CompareAndSwap(nil, new(err))
	lane.Wake()
}
