package group

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// A mailbox holds the streams of messages to one member and from it.
type mailbox struct{ out, in mailStream }

// A mailOp is Send or Recv.
type mailOp string

const (
	sendOp    mailOp = "send"
	receiveOp mailOp = "receive"
)

// counterpart is what the other rank has to call.
func (op mailOp) counterpart() mailOp {
	if op == sendOp {
		return receiveOp
	}
	return sendOp
}

// A mailStream carries each message as its length and its bytes.
type mailStream struct {
	// began is the job's age when the call under way began, or zero. Other goroutines read it.
	began atomic.Int64
	// turn is held by one call at a time, and guards the rest.
	turn   chan struct{}
	conn   net.Conn
	length [8]byte
	joined []byte
}

// joinedSize is the longest message that is copied, to share a packet with its length.
const joinedSize = 4 << 10

// Send sends a message to another rank, and returns when data is free. It waits for
// Recv once the receiver holds its fill of this rank's messages, which is at least 48 KiB.
//
// If ctx ends when a part of the message has gone, the group fails. The same holds for Recv.
func (g *Group) Send(ctx context.Context, to int, data []byte) error {
	return g.mail(ctx, sendOp, to, func(s *mailStream) (bool, error) {
		s.joined = binary.LittleEndian.AppendUint64(s.joined[:0], uint64(len(data)))
		if len(data) <= joinedSize {
			s.joined, data = append(s.joined, data...), nil
		}
		n, err := s.conn.Write(s.joined)
		if err == nil && len(data) > 0 {
			_, err = s.conn.Write(data)
		}
		return n > 0, err
	})
}

// Recv receives the oldest message from another rank, and returns its length. One
// that does not fit is consumed, and fails with core.ErrShortBuffer and its length.
// It waits for as long as ctx, the group and the sender last.
func (g *Group) Recv(ctx context.Context, from int, buffer []byte) (length int, err error) {
	err = g.mail(ctx, receiveOp, from, func(s *mailStream) (bool, error) {
		n, err := io.ReadFull(s.conn, s.length[:])
		if err != nil {
			return n > 0, err
		}
		size := binary.LittleEndian.Uint64(s.length[:])
		if length = int(size); size <= uint64(len(buffer)) {
			_, err = io.ReadFull(s.conn, buffer[:size])
		} else if _, err = io.CopyN(io.Discard, s.conn, int64(size)); err == nil {
			err = fmt.Errorf("%w: the message has %d bytes, and the buffer %d", core.ErrShortBuffer, size, len(buffer))
		}
		return true, err
	})
	return length, err
}

// mail runs move on the stream to or from a rank. move reports whether it began a message.
func (g *Group) mail(ctx context.Context, op mailOp, rank int, move func(*mailStream) (bool, error)) error {
	refused := func(why error) error { return &Error{Op: string(op), Group: g.name, Err: why} }
	if rank < 0 || rank >= g.Size() || rank == g.rank {
		return refused(badArgument("%d is not another rank of a group of %d", rank, g.Size()))
	}
	waitedInVain := func() error {
		return refused(fmt.Errorf("%w while waiting for %s", ctx.Err(), g.nameOf(g.members[rank])))
	}
	sending := op == sendOp
	s := g.mailStream(rank, sending)
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return waitedInVain()
	}
	s.began.Store(int64(time.Since(g.job.born)) + 1)
	defer s.began.Store(0)
	began, err := false, errors.Join(ctx.Err(), g.ctx.Err())
	if err == nil && s.conn == nil {
		err = g.openMail(ctx, s, rank, sending)
	}
	if err == nil {
		began, err = g.interruptible(ctx, s, move)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, core.ErrShortBuffer):
		return refused(err)
	case ctx.Err() == nil || !errors.Is(err, ctx.Err()) && !errors.Is(err, os.ErrDeadlineExceeded):
		g.lost(rank, err)
	case began:
		g.fail(g.blame(ErrGaveUp, fmt.Sprintf("broke off a message (%v)", ctx.Err()), g.job.self.Rank))
	case g.ctx.Err() == nil:
		return waitedInVain()
	}
	return withContext(ctx, g.ended(string(op)))
}

func (g *Group) mailStream(rank int, sending bool) *mailStream {
	g.mu.Lock()
	defer g.mu.Unlock()
	box := g.mailboxes[rank]
	if box == nil {
		box = &mailbox{out: mailStream{turn: make(chan struct{}, 1)}, in: mailStream{turn: make(chan struct{}, 1)}}
		g.mailboxes[rank] = box
	}
	if sending {
		return &box.out
	}
	return &box.in
}

func (g *Group) openMail(caller context.Context, s *mailStream, rank int, sending bool) (err error) {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(g.ctx, cancel)()
	if sending {
		s.conn, err = g.openChannel(ctx, rank, true)
		return err
	}
	a, err := g.awaitChannel(ctx, rank, true)
	s.conn = a.conn
	return err
}

// interruptible runs move until ctx ends, and leaves the stream fit for the next call.
func (g *Group) interruptible(ctx context.Context, s *mailStream, move func(*mailStream) (bool, error)) (bool, error) {
	if ctx.Done() == nil {
		return move(s)
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		interrupt(s.conn)
		close(interrupted)
	})
	began, err := move(s)
	if !stop() {
		<-interrupted
		// If this undoes the group's own interruption, the next call sees first that it has ended.
		_ = s.conn.SetDeadline(time.Time{})
	}
	return began, err
}
