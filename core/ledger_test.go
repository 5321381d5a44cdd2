package core

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
)

const (
	ledgerHandler HandlerID = iota + 1
	echoHandler
	echoedHandler
	blockHandler
)

// mixedSizes lie on both sides of each threshold: batch entry, ring growth, gathering, eager, chunk.
var mixedSizes = []int{0, 8, 1, 100, 8, 1000, 1025, 40, 8, 2049, 8, 9000, 3, 32 << 10, 8, 64 << 10, 17, 64<<10 + 1, 8, 600, 8, 300_000, 5}

func ledgerEntry(sender, number uint64) Outgoing {
	header := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, sender), number)
	return Outgoing{
		Header:  append(header, payload(number, int(number%50))...),
		Payload: payload(sender+number, mixedSizes[(sender+number)%uint64(len(mixedSizes))]),
	}
}

// A ledger checks that each sender's messages come once, in order and unchanged.
type ledger struct {
	received atomic.Uint64

	mu    sync.Mutex
	next  map[uint64]uint64
	fault error
}

func newLedger(n *Node) *ledger {
	l := &ledger{next: map[uint64]uint64{}}
	n.Handle(ledgerHandler, l.handle)
	return l
}

func (l *ledger) handle(m Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	sender := binary.LittleEndian.Uint64(m.Header)
	want := ledgerEntry(sender, l.next[sender])
	if l.fault == nil && (!bytes.Equal(m.Header, want.Header) || !bytes.Equal(m.Payload, want.Payload)) {
		l.fault = fmt.Errorf("sender %d: want message %d of %d bytes, got message %d of %d",
			sender, l.next[sender], len(want.Payload), binary.LittleEndian.Uint64(m.Header[8:]), len(m.Payload))
	}
	l.next[sender]++
	l.received.Add(1)
}

func (l *ledger) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fault
}

func (l *ledger) settle(t tb, sent uint64) {
	t.Helper()
	eventually(t, "every message", func() bool { return l.received.Load() >= sent || l.err() != nil })
	must(t, l.err())
	if got := l.received.Load(); got != sent {
		t.Fatalf("sent %d messages and received %d", sent, got)
	}
}

// A flood is goroutines that send ledger entries, each in one of the three forms of Send.
type flood struct {
	sent    atomic.Uint64
	stopped atomic.Bool
	senders sync.WaitGroup
	failure atomic.Pointer[error]
}

// startFlood sends until stop, or until each sender has sent limit messages, if that is not zero.
func startFlood(ctx context.Context, e *Endpoint, senders int, limit uint64) *flood {
	f := &flood{}
	for sender := range uint64(senders) {
		f.senders.Go(func() {
			if err := f.send(ctx, e, sender, limit); err != nil {
				f.failure.CompareAndSwap(nil, &err)
			}
		})
	}
	return f
}

func (f *flood) send(ctx context.Context, e *Endpoint, sender, limit uint64) (err error) {
	window := e.Window(4)
	for number := uint64(0); err == nil && (number < limit || limit == 0 && !f.stopped.Load()); {
		entry, n := ledgerEntry(sender, number), 1
		switch sender % 3 {
		case 0:
			err = e.Send(ctx, ledgerHandler, entry.Header, entry.Payload)
		case 1:
			err = window.Send(ctx, ledgerHandler, entry.Header, entry.Payload)
		default:
			n, err = e.SendBatch(ctx, ledgerHandler, []Outgoing{entry, ledgerEntry(sender, number+1), ledgerEntry(sender, number+2)})
		}
		number += uint64(n)
		f.sent.Add(uint64(n))
	}
	if waitErr := window.Wait(ctx); err == nil {
		err = waitErr
	}
	return err
}

// stop returns how many messages were sent.
func (f *flood) stop(t tb) uint64 {
	t.Helper()
	f.stopped.Store(true)
	f.senders.Wait()
	if err := f.failure.Load(); err != nil {
		t.Fatalf("%v", *err)
	}
	return f.sent.Load()
}

// advance waits until the flood has sent some more.
func (f *flood) advance(t tb) {
	t.Helper()
	before := f.sent.Load()
	eventually(t, "traffic", func() bool { return f.sent.Load() > before || f.failure.Load() != nil })
}

func echo(m Message) { _ = m.Reply(echoedHandler, m.Header, m.Payload) } // The asker notices a failure.
