package core

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// simSteps is how often each actor takes its step.
const simSteps = 12

// A role prepares an actor, and returns its step.
var simRoles = []func(*simActor) (step func()){
	(*simActor).messenger, (*simActor).messenger, (*simActor).tagger, (*simActor).accessor,
	(*simActor).counter, (*simActor).streamer, (*simActor).caller,
}

const (
	simWhole HandlerID = iota + 1
	simPlaced
	simReplied
)

func labelIn(header []byte) simLabel { return simLabel(binary.LittleEndian.Uint64(header)) }

// serve gives a side its handlers. Some dawdle for longer than the watchdog allows.
func (s *simulation) serve(side *simSide) {
	a, replies := s.newActor(side), s.newBook("reply", side)
	replies.queued = true
	side.node.Handle(simReplied, func(m Message) { s.deliver(labelIn(m.Header), m.Payload) })
	side.node.Handle(simWhole, func(m Message) {
		if a.random.IntN(12) == 0 {
			time.Sleep(3 * a.moment())
		}
		s.deliver(labelIn(m.Header), m.Payload)
		if a.random.IntN(3) == 0 {
			label, data := replies.next()
			err := m.Reply(simReplied, label.header(), data)
			s.judge(err, ErrBudget)
			replies.ended(label, data, err)
		}
	})
	side.node.HandleOffer(simPlaced, func(o Offer) {
		ctx, cancel, _ := a.context()
		defer cancel()
		dst := make([]byte, o.Size)
		if o.Receive(ctx, dst[:o.Size/3], dst[o.Size/3:]) == nil {
			s.deliver(labelIn(o.Header), dst)
		}
		s.retire(dst)
	})
	side.node.HandleCall("simulate", s.answer)
	listener, err := side.node.ListenStream("echo")
	must(s.t, err)
	s.servants.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.servants.Go(func() {
				// After a failure the stream stays open, since Close would tell its reader that all is well.
				if _, err := io.Copy(conn, conn); err == nil {
					conn.Close()
				}
			})
		}
	})
}

func (a *simActor) messenger() func() {
	b, e := a.newBook("message", a.simSide), a.endpoint
	forms := []func(ctx context.Context, id HandlerID) error{
		func(ctx context.Context, id HandlerID) error {
			label, data := b.next()
			parts := [][]byte{data}
			if a.random.IntN(2) == 0 {
				parts = [][]byte{data[:len(data)/2], nil, data[len(data)/2:]}
			}
			err := e.Send(ctx, id, label.header(), parts...)
			b.ended(label, data, err)
			return err
		},
		func(ctx context.Context, id HandlerID) error {
			batch := make([]Outgoing, 1+a.random.IntN(6))
			for i := range batch {
				label, data := b.next()
				batch[i] = Outgoing{Header: label.header(), Payload: data}
			}
			n, err := e.SendBatch(ctx, id, batch)
			for i, m := range batch {
				switch {
				case i < n:
					b.ended(labelIn(m.Header), m.Payload, nil)
				case i == n:
					b.ended(labelIn(m.Header), m.Payload, err)
				default:
					b.ended(labelIn(m.Header), m.Payload, ErrNotSent)
				}
			}
			return err
		},
		func(ctx context.Context, id HandlerID) error {
			w, buffers := e.Window(2), map[simLabel][]byte{}
			var failures []error
			for range 5 {
				label, data := b.next()
				buffers[label], failures = data, append(failures, w.Send(ctx, id, label.header(), data))
			}
			err := errors.Join(append(failures, w.Wait(ctx))...)
			for label, data := range buffers {
				if err == nil {
					b.ended(label, data, nil)
				} else {
					b.ended(label, data, ErrOutcomeUnknown) // A window does not say whose error it is.
				}
			}
			return err
		},
		func(ctx context.Context, id HandlerID) error {
			label, data := b.next()
			loan, err := e.NewLoan(len(data))
			if err != nil {
				return errors.Join(ErrNotSent, err)
			}
			copy(loan.Bytes(), data)
			err = e.Lend(ctx, id, label.header(), loan, len(data))
			b.ended(label, loan.Bytes(), err)
			if failure := loan.Release(); failure != nil {
				a.t.Errorf("a loan is not free after Lend: %v", failure)
			}
			return err
		},
		func(ctx context.Context, _ HandlerID) error { return a.flush(ctx, a.simSide) },
	}
	return func() {
		form, id := oneOf(a.random, forms...), oneOf(a.random, simWhole, simWhole, simPlaced)
		_ = a.try(func(ctx context.Context) error { return form(ctx, id) }, ErrCancelledByPeer)
	}
}

func (a *simActor) tagger() func() {
	b, receiver := a.newBook("tag", a.simSide), a.newActor(a.peer)
	b.perishable = true
	a.servants.Go(func() { receiver.receiveTags(b.id << 32) })
	return func() {
		label, data := b.next()
		b.ended(label, data, a.try(func(ctx context.Context) error {
			if a.random.IntN(2) == 0 {
				return a.endpoint.SendTag(ctx, uint64(label), data)
			}
			_, err := a.endpoint.StartSendTag(ctx, uint64(label), data).Wait(ctx)
			return err
		}, ErrCancelledByPeer))
	}
}

func (a *simActor) receiveTags(tag uint64) {
	const mask = 0xffffffff << 32
	dst := make([]byte, simLargest)
	for spoil(dst); ; {
		ctx, cancel, _ := a.context()
		recv := a.endpoint.RecvTag
		if a.random.IntN(2) == 0 && a.endpoint.Err() == nil {
			recv = a.node.RecvTag
		}
		status, err := recv(ctx, tag, mask, dst)
		gaveUp := ctx.Err() != nil
		cancel()
		switch {
		case err == nil:
			a.deliver(simLabel(status.Tag), dst[:status.Size])
			spoil(dst[:status.Size])
		case status.Endpoint != nil:
			a.judge(err, ErrCancelledByPeer, context.Canceled, context.DeadlineExceeded)
			a.retire(dst[:status.Size])
			dst = make([]byte, simLargest)
		case !gaveUp:
			a.judge(err)
			return
		}
		if a.random.IntN(4) == 0 {
			time.Sleep(a.moment())
		}
	}
}

func (a *simActor) region(size int) Key {
	region := a.peer.node.Register(make([]byte, size))
	if a.network == nil && a.random.IntN(2) == 0 {
		var err error
		region, err = a.peer.node.Alloc(size)
		must(a.t, err)
	}
	a.t.Cleanup(func() { region.Close() })
	return region.Key(CanAll)
}

// patiently runs what must succeed unless the endpoint is ending.
func (a *simActor) patiently(operation func(ctx context.Context) error) bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := operation(ctx)
	a.judge(err)
	return err == nil
}

func (a *simActor) accessor() func() {
	const size = 200_000
	key, model, e, lost := a.region(size), make([]byte, size), a.endpoint, false
	return func() {
		length := oneOf(a.random, simSizes...)
		offset := a.random.IntN(size - length)
		part, buffer := model[offset:][:length], make([]byte, length)
		defer a.retire(buffer)
		get := func(ctx context.Context) error { return e.Get(ctx, key, offset, buffer) }
		if a.random.IntN(2) == 0 {
			if a.try(get) == nil && !lost && !bytes.Equal(buffer, part) {
				a.t.Errorf("a get of %d bytes differs from what was put", length)
			}
			return
		}
		data := payload(a.random.Uint64(), length)
		copy(buffer, data)
		err := a.try(func(ctx context.Context) error { return e.Put(ctx, key, offset, buffer) })
		spoil(buffer)
		switch {
		case err == nil:
			copy(part, data)
		case !errors.Is(err, ErrOutcomeUnknown) || lost:
		case a.patiently(e.Flush) && a.patiently(get):
			for i := range part {
				if buffer[i] != part[i] && buffer[i] != data[i] {
					a.t.Errorf("a put of %d bytes that was given up wrote what was never in it, at %d", length, i)
					break
				}
			}
			copy(part, buffer)
		default:
			lost = true
		}
	}
}

func (a *simActor) counter() func() {
	key := a.region(8)
	var least, most uint64
	return func() {
		var old uint64
		err := a.try(func(ctx context.Context) (err error) {
			old, err = a.endpoint.Atomic64(ctx, key, 0, AtomicAdd, 1)
			return err
		})
		switch {
		case err == nil && (old < least || old > most):
			a.t.Errorf("a counter stands at %d after %d to %d additions", old, least, most)
		case err == nil:
			least, most = old+1, most+1
		case errors.Is(err, ErrOutcomeUnknown):
			most++
		}
	}
}

func (a *simActor) streamer() func() {
	writer := a.newActor(a.simSide)
	return func() {
		var conn net.Conn
		if a.try(func(ctx context.Context) (err error) {
			conn, err = a.endpoint.OpenStream(ctx, "echo")
			return err
		}) != nil {
			return
		}
		defer conn.Close()
		data := payload(a.random.Uint64(), simSize(a.random))
		var writing sync.WaitGroup
		defer writing.Wait()
		writing.Go(func() {
			buffer := bytes.Clone(data)
			if _, err := writer.pump(conn.Write, conn.SetWriteDeadline, buffer); err == nil {
				a.judge(conn.(Stream).CloseWrite())
			}
			spoil(buffer)
		})
		got := make([]byte, len(data)+1)
		n, err := a.pump(conn.Read, conn.SetReadDeadline, got)
		if n > len(data) || !bytes.Equal(got[:n], data[:n]) || errors.Is(err, io.EOF) && n < len(data) {
			a.t.Errorf("a stream of %d bytes came back changed, as %d and then %v", len(data), n, err)
		}
		a.retire(got)
	}
}

// pump reads or writes all of buffer in pieces, and goes on after each deadline that it set in haste.
func (a *simActor) pump(move func([]byte) (int, error), setDeadline func(time.Time) error, buffer []byte) (done int, err error) {
	for done < len(buffer) && err == nil {
		limit := patience
		if a.random.IntN(a.hasteEvery) == 0 {
			limit = a.moment()
		}
		a.judge(setDeadline(time.Now().Add(limit)))
		var n int
		n, err = move(buffer[done:min(len(buffer), done+1+simSize(a.random))])
		if done += n; errors.Is(err, os.ErrDeadlineExceeded) {
			if limit == patience {
				a.t.Errorf("a stream stalled: %v", err)
				break
			}
			err = nil
		}
	}
	a.judge(err, io.EOF)
	return done, err
}

// answer returns the payload by the way that it came: in the request, or through bulk handles.
func (s *simulation) answer(ctx context.Context, call Call) ([]byte, error) {
	label, data := labelIn(call.Request), call.Request[8:]
	if len(call.Bulk) == 0 {
		s.deliver(label, data)
		return data, nil
	}
	data = make([]byte, call.Bulk[0].Size())
	if err := call.Bulk[0].Pull(ctx, 0, data); err != nil {
		return nil, err
	}
	s.deliver(label, data)
	return nil, call.Bulk[1].Push(ctx, 0, data)
}

func (a *simActor) caller() func() {
	b := a.newBook("call", a.simSide)
	b.unordered = true
	return func() {
		label, data := b.next()
		request, pushed := label.header(), make([]byte, len(data))
		bulk := []Bulk{Pullable(data), Pushable(pushed)}
		if len(data) < simLargest && a.random.IntN(2) == 0 {
			request, bulk = append(request, data...), nil
		}
		var reply []byte
		err := a.try(func(ctx context.Context) (err error) {
			reply, err = a.endpoint.Call(ctx, "simulate", request, bulk...)
			return err
		}, ErrBudget)
		if bulk != nil {
			reply = pushed
		}
		if err == nil && !bytes.Equal(reply, data) {
			a.t.Errorf("call %d got the wrong answer", label.number())
		}
		spoil(request)
		a.retire(pushed)
		b.ended(label, data, err)
	}
}
