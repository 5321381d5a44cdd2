package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/protocols/internal/fifo"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// StopSending makes every later and every waiting Send fail. Flush still works.
func (s *Session) StopSending() {
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	if s.tx.refusal == nil {
		s.tx.refusal = net.ErrClosed
	}
	s.tx.room.Fire()
}

// linger is how long Close waits for the peer to hang up first. Closing a
// socket with unread bytes resets it, which could destroy the Goodbye.
const linger = 250 * time.Millisecond

// Close says goodbye and ends the session, without flushing.
func (s *Session) Close(ctx context.Context) {
	s.Lock()
	s.closing = true
	s.sayGoodbyeLocked("")
	s.Unlock()
	ctx, cancel := context.WithTimeout(ctx, linger)
	defer cancel()
	select {
	case <-s.done:
	case <-ctx.Done():
	}
	s.End(net.ErrClosed) // It also waits for an end that is under way.
}

// End ends the session at once, and tells the peer why if it can.
func (s *Session) End(cause error) {
	s.Lock()
	defer s.Unlock()
	s.endLocked(cause, true)
}

func (s *Session) sayGoodbyeLocked(complaint string) {
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	for _, lane := range s.lanes {
		head := s.tx.compose(wire.Header{Kind: wire.Goodbye, Position: s.rx.accepted}, nil)
		s.postLocked(lane, head, []byte(complaint))
	}
}

func goodbyeCause(complaint string) error {
	if complaint == "" {
		return fault.ErrPeerClosed
	}
	return fmt.Errorf("%w: %s", fault.ErrPeerClosed, fault.Printable(complaint))
}

// readOutPasses bounds the reading of a peer that says goodbye and talks on.
const readOutPasses = 1 << 16

// readOutLocked ends a session whose peer has gone, once every lane has given
// up what the peer sent before.
func (s *Session) readOutLocked() {
	rx := &s.rx
	for range readOutPasses {
		if errors.Is(rx.farewell, fault.ErrProtocol) {
			break
		}
		// Not as a library goroutine: a handler would let go of the lock.
		saved := rx.pass
		rx.pass = pass{polling: true}
		for i := 0; i < len(s.lanes); i++ {
			s.lanes[i].resting = 0
			s.pollLaneLocked(s.lanes[i])
		}
		quiet := rx.pass.activity == 0
		rx.pass = saved
		if quiet {
			break
		}
	}
	s.endLocked(rx.farewell, errors.Is(rx.farewell, fault.ErrProtocol))
	rx.pass.activity |= progress.Chores
}

func (s *Session) endLocked(cause error, complain bool) {
	if s.cause != nil {
		return
	}
	complaint := ""
	if s.closing {
		cause = net.ErrClosed
	} else if complain && !errors.Is(cause, net.ErrClosed) {
		complaint = fault.Printable(cause.Error())
	}
	s.sayGoodbyeLocked(complaint)
	s.cause, s.rx.farewell = cause, nil
	tx := &s.tx
	tx.mu.Lock()
	for len(s.lanes) > 0 {
		s.closeLaneLocked(s.lanes[0], cause)
	}
	tx.refusal, tx.ordered, tx.stalled, tx.burst.holding = cause, nil, true, false
	tx.sent, tx.unsent = fifo.Frames{}, fifo.Frames{}
	for class := range tx.credit {
		tx.credit[class].queue = fifo.Frames{}
	}
	tx.work.Store(false)
	close(s.done)
	tx.room.Fire()
	tx.mu.Unlock()
	s.plan.Store(&plan{})
	for _, p := range s.protocols {
		p.End(cause)
	}
	s.returnCreditLocked()
}
