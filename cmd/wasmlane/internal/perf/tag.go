package perf

import (
	"context"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

// A tag holds, from the top, the trial's serial, a sender and a message's number.
const (
	seqBits    = 38
	senderBits = 10
	serialMask = core.ExactTag &^ (1<<(senderBits+seqBits) - 1)
)

// blockingUpTo is the largest payload that tag_bw receives one at a time.
// Larger ones wait for their receive, so a window of those is kept posted.
const blockingUpTo = 64 << 10

func (w welcome) tag(sender int) uint64 { return (w.Serial<<senderBits | uint64(sender)) << seqBits }

// tagLatClient gives each sender a tag of its own, on which the server echoes.
func tagLatClient(_ context.Context, t *trial) (runner, error) {
	return latency(2, each(t.Senders, func(i int) player {
		ep, tag, src, buffers, answers := t.ep, t.tag(i), t.newSource(i), t.layout().newRing(), t.countHere(i)
		return player{
			ping: func(ctx context.Context) error { return ep.SendTag(ctx, tag, src.next()) },
			pong: func(ctx context.Context) error {
				buffer := buffers.next()
				status, err := ep.RecvTag(ctx, tag, core.ExactTag, buffer)
				if err == nil {
					answers.take(buffer[:status.Size])
				}
				return err
			},
		}
	})), nil
}

func tagLatServer(s *session) error {
	for i := range s.Senders {
		ctx, ep, tag, buffers := s.ctx, s.ep, s.tag(i), s.layout().newRing()
		s.spawn(func() error {
			for {
				buffer := buffers.next()
				status, err := ep.RecvTag(ctx, tag, core.ExactTag, buffer)
				if err == nil {
					err = ep.SendTag(ctx, tag, buffer[:status.Size])
				}
				if err != nil {
					return err
				}
			}
		})
	}
	return nil
}

// tagBwClient sends on one tag, or under --verify puts each message's stamp in its tag.
// A phase ends with a message of another size, which the receiver answers.
func tagBwClient(_ context.Context, t *trial) (runner, error) {
	run := t.rate(each(t.Senders, func(i int) sender {
		src, tag := t.newSource(i), t.tag(0)
		if t.Verify {
			tag = t.tag(i)
		}
		return t.windowed(t.Verify, t.layout().slots, func(window *core.Window) sendFunc {
			return func(ctx context.Context, n int) error {
				for range n {
					stamped := tag | src.seq
					if err := window.SendTag(ctx, stamped, src.next()); err != nil {
						return err
					}
				}
				return nil
			}
		})
	}))
	return func(ctx context.Context, p *phase) error {
		err := run(ctx, p)
		if err == nil {
			err = t.ep.SendTag(ctx, t.tag(0), make([]byte, t.lastSize()))
		}
		if err == nil {
			_, err = t.ep.RecvTag(ctx, t.tag(0), core.ExactTag)
		}
		return err
	}, nil
}

// lastSize is the size of the message that ends a phase.
func (s spec) lastSize() int { return 1 - min(s.Size, 1) }

// A tagReceiver is the one goroutine that takes the messages of all senders.
type tagReceiver struct {
	*session
	buffers *ring
	counts  *sink
	mask    uint64
}

func tagBwServer(s *session) error {
	alone := s.spec
	alone.Senders, alone.Size = 1, max(s.Size, s.lastSize())
	r := &tagReceiver{session: s, buffers: alone.layout().newRing(), counts: s.newSink(), mask: core.ExactTag}
	posted := s.Window
	if s.Verify {
		r.mask, posted = serialMask, min(posted, alone.layout().slots)
	}
	if s.Size <= blockingUpTo {
		s.spawn(r.receiveEach)
	} else {
		s.spawn(func() error { return r.keepPosted(posted) })
	}
	return nil
}

func (r *tagReceiver) receiveEach() error {
	ctx, ep, tag, size := r.ctx, r.ep, r.tag(0), r.Size
	for {
		buffer := r.buffers.next()
		status, err := ep.RecvTag(ctx, tag, r.mask, buffer)
		if err == nil && status.Size == size && !r.counts.verify {
			r.counts.Received++
		} else if err := r.take(buffer, status, err); err != nil {
			return err
		}
	}
}

func (r *tagReceiver) keepPosted(n int) error {
	requests, buffers := make([]*core.Request, n), make([][]byte, n)
	post := func(i int) {
		buffers[i] = r.buffers.next()
		requests[i] = r.ep.StartRecvTag(r.tag(0), r.mask, buffers[i])
	}
	for i := range n {
		post(i)
	}
	defer func() {
		for _, request := range requests {
			request.Cancel()
		}
	}()
	for i := 0; ; i = (i + 1) % n {
		status, err := requests[i].Wait(r.ctx)
		if err := r.take(buffers[i], status, err); err != nil {
			return err
		}
		post(i)
	}
}

// take deals with the result of one receive.
func (r *tagReceiver) take(buffer []byte, status core.Status, err error) error {
	switch {
	case err != nil:
		return err
	case status.Size == r.lastSize():
		r.publish(0, r.counts.Tally)
		return r.ep.SendTag(r.ctx, r.tag(0))
	}
	var stamp [pattern.StampSize]byte
	pattern.Stamp(stamp[:], r.Size, int(status.Tag&^serialMask>>seqBits), status.Tag&(1<<seqBits-1))
	r.counts.take(stamp[:], buffer[:status.Size])
	return nil
}
