package core

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var regionKinds = []string{"Register", "Alloc"}

func newRegion(t *testing.T, n *Node, kind string, size int) *Region {
	t.Helper()
	r := n.Register(make([]byte, size))
	if kind == "Alloc" {
		var err error
		r, err = n.Alloc(size)
		must(t, err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

// eachRegion runs a test on a zeroed region of each kind, on each lane.
func eachRegion(t *testing.T, size int, test func(t *testing.T, p pair, r *Region)) {
	eachLane(t, func(t *testing.T, p pair) {
		for _, kind := range regionKinds {
			t.Run(kind, func(t *testing.T) { test(t, p, newRegion(t, p.server, kind, size)) })
		}
	})
}

// A target is a worker's region.
type target struct {
	*worker
	owned []byte
	key   Key
}

// margin is the bytes on each side of an access, which must stay as they were. It is odd so that nothing is aligned.
const margin = 13

func memoryOperations() (list []operation) {
	for _, kind := range regionKinds {
		add := func(name string, huge bool, prepare func(target) step) {
			list = append(list, operation{name: name + " on " + kind, huge: huge, mappable: kind == "Alloc", prepare: func(w *worker) step {
				r := newRegion(w.t, w.server, kind, w.largest+2*margin)
				return prepare(target{w, r.Bytes(), r.Key(CanAll)})
			}})
		}
		add("put and get", kind == "Register", func(r target) step {
			return r.step(func(data []byte) error { return r.out.Put(r.ctx, r.key, margin, data) },
				func(room []byte) error { return r.out.Get(r.ctx, r.key, margin, room) })
		})
		add("put and get async", false, func(r target) step {
			return r.step(func(data []byte) error {
				put := r.out.StartPut(r.ctx, r.key, margin, data)
				if err := r.out.Fence(r.ctx); err != nil || !put.Done() {
					return errors.Join(errors.New("the fence let a put pass"), err)
				}
				return WaitAll(r.ctx, put)
			}, func(room []byte) error { return WaitAll(r.ctx, r.out.StartGet(r.ctx, r.key, margin, room)) })
		})
		add("put and get vectored", false, func(r target) step {
			return r.step(func(data []byte) error { return r.out.PutV(r.ctx, r.key, segmentsOf(data, 3)) },
				func(room []byte) error { return r.out.GetV(r.ctx, r.key, segmentsOf(room, 4)) })
		})
		add("put with notification", false, target.notifyStep)
		add("atomics", false, target.atomicStep)
	}
	return list
}

func segmentsOf(data []byte, ways int) (segments []Segment) {
	offset := margin
	for _, part := range split(data, ways) {
		segments, offset = append(segments, Segment{offset, part}), offset+len(part)
	}
	slices.Reverse(segments)
	return segments
}

func (r target) step(put, get func([]byte) error) step {
	return func(size int) error {
		data, owned := r.fresh(size+2*margin), r.owned[:size+2*margin]
		meet(r.in)
		copy(owned, data[:margin])
		copy(owned[margin+size:], data[margin+size:])
		meet(r.in)
		err := r.inFlight(func() error { return put(data[margin:][:size]) })
		meet(r.in)
		if err := same(err, owned, data); err != nil {
			return fmt.Errorf("put: %w", err)
		}
		copy(owned, r.fresh(len(owned)))
		meet(r.in)
		room := r.blank(size)
		err = r.inFlight(func() error { return get(room) })
		meet(r.in)
		if err := same(err, room, owned[margin:][:size]); err != nil {
			return fmt.Errorf("get: %w", err)
		}
		// Until the owner hears that the get is over, it may read a late chunk again, for the getter to drop.
		return r.out.session.Flush(r.ctx)
	}
}

func (r target) notifyStep() step {
	box := newMailbox(r.worker)
	r.server.Handle(box.id, func(m Message) {
		box.check(nil, m.Header, r.owned[margin:][:binary.LittleEndian.Uint64(m.Header[8:])])
	})
	return box.step(1, func(m []Outgoing) error {
		meet(r.in)
		return r.out.PutNotify(r.ctx, r.key, margin, m[0].Payload, box.id, append(m[0].Header, seedHeader(uint64(len(m[0].Payload)))...))
	})
}

// atomicStep follows two words through every operation. One that was lost or doubled shows in the next old value.
func (r target) atomicStep() step {
	random, window := rand.New(rand.NewPCG(1, r.id)), r.out.Window(8)
	wide := atomicWord[uint64]{offset: 8, apply: r.out.Atomic64, swap: r.out.CompareAndSwap64, post: window.Atomic64}
	narrow := atomicWord[uint32]{offset: 20, apply: r.out.Atomic32, swap: r.out.CompareAndSwap32, post: window.Atomic32}
	return func(int) error {
		err := r.inFlight(func() error {
			return errors.Join(wide.exercise(r, random), narrow.exercise(r, random), window.Wait(r.ctx))
		})
		want := make([]byte, 32)
		binary.NativeEndian.PutUint64(want[wide.offset:], wide.value)
		binary.NativeEndian.PutUint32(want[narrow.offset:], narrow.value)
		meet(r.in)
		defer meet(r.in)
		return same(err, r.owned[:len(want)], want)
	}
}

type atomicWord[T uint32 | uint64] struct {
	offset int
	value  T
	apply  func(context.Context, Key, int, AtomicOp, T) (T, error)
	swap   func(context.Context, Key, int, T, T) (T, error)
	post   func(context.Context, Key, int, AtomicOp, T) error
}

func (w *atomicWord[T]) exercise(r target, random *rand.Rand) (failure error) {
	expect := func(name string, next, old T, err error) {
		if err == nil && old != w.value {
			err = fmt.Errorf("%s on a %T found %x, want %x", name, old, old, w.value)
		}
		w.value, failure = next, errors.Join(failure, err)
	}
	for _, op := range []AtomicOp{AtomicAdd, AtomicSwap, AtomicAnd, AtomicOr, AtomicXor} {
		x := T(random.Uint64())
		old, err := w.apply(r.ctx, r.key, w.offset, op, x)
		next := map[AtomicOp]T{AtomicAdd: w.value + x, AtomicSwap: x, AtomicAnd: w.value & x, AtomicOr: w.value | x, AtomicXor: w.value ^ x}
		expect(fmt.Sprint("operation ", op), next[op], old, err)
	}
	x := T(random.Uint64())
	old, err := w.swap(r.ctx, r.key, w.offset, w.value+1, x)
	expect("a swap that must fail", w.value, old, err)
	old, err = w.swap(r.ctx, r.key, w.offset, w.value, x)
	expect("a swap", x, old, err)
	for range 10 {
		w.value, failure = w.value+x, errors.Join(failure, w.post(r.ctx, r.key, w.offset, AtomicAdd, x))
	}
	return failure
}
