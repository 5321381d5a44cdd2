package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/bits"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/core"
)

// A workload is one kind of operation. Each is numbered from 0 on each side of a session.
type workload int

const (
	messages workload = iota
	tags
	loans
	putsAndGets
	atomics
	streams
	calls
	workloadCount
)

func (w workload) String() string {
	return [...]string{"message", "tag", "loan", "put and get", "atomic", "stream", "call"}[w]
}

// A session has one region from Alloc and one from Register. Each holds a counter and then a payload.
const (
	regionKinds   = 2
	payloadOffset = 8
	regionSize    = payloadOffset + maxSize
)

// A driver sends one workload of one session.
type driver struct {
	*session
	workload workload
	next     uint64
	out, in  [maxSize]byte
}

// round sends a burst, and waits until the other side has counted exactly that.
func (d *driver) round() error {
	d.gate.RLock()
	defer d.gate.RUnlock()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	send := [...]func(context.Context, operation) error{d.message, d.tag, d.loan, d.putAndGet, d.atomic, d.stream, d.call}[d.workload]
	burst := 1 + rand.Uint64N(32)
	for range burst {
		if err := send(ctx, operation{d.mine.Source, d.workload, d.next}); err != nil {
			return err
		}
		d.next++
	}
	// An atomic's own result confirms it.
	if d.workload != atomics {
		if err := d.confirm(ctx, d.next); err != nil {
			return err
		}
	}
	d.operations[d.workload].Add(burst)
	return nil
}

func (d *driver) confirm(ctx context.Context, sent uint64) error {
	for arrived := uint64(0); ; time.Sleep(time.Millisecond) {
		now, err := tally.Call(ctx, d.ep, d.workload)
		if err != nil {
			return fmt.Errorf("%d of %d are confirmed: %w", arrived, sent, err)
		}
		if arrived = now; arrived > sent {
			return fmt.Errorf("%d arrived of %d sent", arrived, sent)
		} else if arrived == sent {
			return nil
		}
	}
}

func header(o operation) []byte { return binary.LittleEndian.AppendUint64(nil, o.number) }

func (d *driver) message(ctx context.Context, o operation) error {
	payload := o.fill(d.out[:])
	split := rand.IntN(len(payload) + 1)
	return d.ep.Send(ctx, core.HandlerID(messages), header(o), payload[:split], payload[split:])
}

func (d *driver) tag(ctx context.Context, o operation) error {
	return d.ep.SendTag(ctx, o.number, o.fill(d.out[:]))
}

func (d *driver) loan(ctx context.Context, o operation) error {
	// The endpoint keeps a released buffer of each capacity. With few capacities it has them all by the first pause.
	loan, err := d.ep.NewLoan(1 << bits.Len(uint(o.size())))
	if err != nil {
		return err
	}
	defer func() { d.judge(loan.Release()) }()
	return d.ep.Lend(ctx, core.HandlerID(loans), header(o), loan, len(o.fill(loan.Bytes())))
}

// putAndGet waits for the owner to check a put, and then gets it back.
func (d *driver) putAndGet(ctx context.Context, o operation) error {
	key, back := d.theirs.Keys[o.number%regionKinds], d.in[:o.size()]
	if err := d.ep.PutNotify(ctx, key, payloadOffset, o.fill(d.out[:]), core.HandlerID(putsAndGets), header(o)); err != nil {
		return err
	}
	if err := d.confirm(ctx, o.number+1); err != nil {
		return err
	}
	if err := d.ep.Get(ctx, key, payloadOffset, back); err != nil {
		return err
	}
	return d.check(o, back)
}

// atomic adds 1 to a counter that nobody else changes, so one lost or doubled shows in the next.
func (d *driver) atomic(ctx context.Context, o operation) (err error) {
	key, want := d.theirs.Keys[o.number%regionKinds], o.number/regionKinds
	var old uint64
	if rand.IntN(2) == 0 {
		old, err = d.ep.Atomic64(ctx, key, 0, core.AtomicAdd, 1)
	} else {
		old, err = d.ep.CompareAndSwap64(ctx, key, 0, want, want+1)
	}
	if err == nil && old != want {
		return fmt.Errorf("the counter held %d, and should have held %d", old, want)
	}
	return err
}

// stream sends the header and payload on a new stream, and reads the payload back.
func (d *driver) stream(ctx context.Context, o operation) error {
	conn, err := d.ep.OpenStream(ctx, streamName)
	if err != nil {
		return err
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	var both errgroup.Group
	both.Go(func() error {
		for _, part := range [][]byte{header(o), o.fill(d.out[:])} {
			if _, err := conn.Write(part); err != nil {
				return err
			}
		}
		return conn.(core.Stream).CloseWrite()
	})
	both.Go(func() error {
		back, err := io.ReadAll(conn)
		if err != nil {
			return err
		}
		return d.check(o, back)
	})
	return both.Wait()
}

// call has the handler pull the payload from one buffer and push it to another.
func (d *driver) call(ctx context.Context, o operation) error {
	back := d.in[:o.size()]
	reply, err := d.ep.Call(ctx, copyMethod, header(o), core.Pullable(o.fill(d.out[:])), core.Pushable(back))
	if err != nil {
		return err
	} else if string(reply) != string(header(o)) {
		return fmt.Errorf("the reply %x is another call's", reply)
	}
	return d.check(o, back)
}
