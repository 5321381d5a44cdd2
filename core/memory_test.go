package core

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"testing"
)

func TestAtomicsAgreeAcrossLanes(t *testing.T) {
	t.Parallel()
	const each = 2000
	server := openNode(t, Config{})
	address, key, ctx := listen(t, server), newRegion(t, server, "Alloc", 8).Key(CanAll), soon(t)
	olds := make(chan uint64, each*len(laneConfigs))
	var adding sync.WaitGroup
	for _, config := range laneConfigs {
		e := dial(t, openNode(t, config), address)
		adding.Go(func() {
			for range each {
				old, err := e.Atomic64(ctx, key, 0, AtomicAdd, 1)
				if olds <- old; err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	adding.Wait()
	close(olds)
	seen := make([]bool, cap(olds))
	for old := range olds {
		if old >= uint64(len(seen)) || seen[old] {
			t.Fatalf("%d was fetched twice, or is too large", old)
		}
		seen[old] = true
	}
}

// accesses returns every way to reach a region, at an offset, with the right that each needs.
func accesses(ctx context.Context, e *Endpoint, key Key, offset int) map[Rights][]func() error {
	all := map[Rights][]func() error{CanAtomic: {
		func() error { _, err := e.Atomic64(ctx, key, offset, AtomicAdd, 1); return err },
		func() error { _, err := e.CompareAndSwap32(ctx, key, offset, 0, 1); return err },
	}}
	for _, size := range []int{8, 20_000, 100_000} {
		data, room := payload(1, size), make([]byte, size)
		all[CanWrite] = append(all[CanWrite],
			func() error { return e.Put(ctx, key, offset, data) },
			func() error { return e.PutV(ctx, key, []Segment{{offset, data}}) },
			func() error { return e.PutNotify(ctx, key, offset, data, 9, nil) })
		all[CanRead] = append(all[CanRead],
			func() error { return e.Get(ctx, key, offset, room) },
			func() error { return WaitAll(ctx, e.StartGet(ctx, key, offset, room)) })
	}
	return all
}

// wantDenied checks that the accesses that need one of the rights fail for the given cause, and are known not to have happened.
func wantDenied(t *testing.T, e *Endpoint, key Key, offset int, rights Rights, cause error) {
	t.Helper()
	for need, list := range accesses(soon(t), e, key, offset) {
		for i := 0; need&rights != 0 && i < len(list); i++ {
			err := list[i]()
			if wantError(t, err, "peer server", cause); ClassOf(err) != Permanent {
				t.Fatalf("%v is %v", err, ClassOf(err))
			}
		}
	}
}

// forge changes one byte of a marshalled key.
func forge(t *testing.T, key Key, at int, change byte) (forged Key) {
	data, err := key.MarshalBinary()
	data[at] ^= change
	must(t, errors.Join(err, forged.UnmarshalBinary(data)))
	return forged
}

func TestBadKeysAndBoundsAreRefused(t *testing.T) {
	t.Parallel()
	const size, rightsAt, sizeAt, secretAt = 128 << 10, 1, 8, 16
	eachRegion(t, size, func(t *testing.T, p pair, r *Region) {
		key := r.Key(CanAll)
		wantDenied(t, p.out, Key{}, 0, CanAll, ErrBadKey)
		wantDenied(t, p.out, forge(t, key, secretAt, 1), 0, CanAll, ErrBadKey)
		wantDenied(t, p.out, newRegion(t, p.client, "Alloc", size).Key(CanAll), 0, CanAll, ErrBadKey)
		for _, offset := range []int{-8, size, math.MaxInt - 7, math.MinInt} {
			wantDenied(t, p.out, key, offset, CanAll, ErrOutOfBounds)
		}
		wantDenied(t, p.out, key, size-7, CanRead|CanWrite, ErrOutOfBounds)
		wantDenied(t, p.out, forge(t, key, sizeAt+3, 1), size, CanAll, ErrOutOfBounds)
		for rights := range CanAll {
			wantDenied(t, p.out, r.Key(rights), 0, CanAll&^rights, ErrNoRight)
			wantDenied(t, p.out, forge(t, r.Key(rights), rightsAt, byte(CanAll&^rights)), 0, CanAll&^rights, ErrNoRight)
		}
		wantDenied(t, p.out, key, 2, CanAtomic, ErrMisaligned)
		_, err := p.out.Atomic64(soon(t), key, 0, 99, 1)
		wantError(t, err, "no atomic operation 99", ErrNotSent)
		wantError(t, p.out.PutV(soon(t), key, []Segment{{0, payload(1, 8)}, {size, payload(1, 8)}}), "put", ErrOutOfBounds, ErrNotSent)
		wantError(t, p.out.PutNotify(soon(t), key, 0, payload(1, 8), 9, payload(1, MaxHeader+1)), "header", ErrTooLarge, ErrNotSent)

		// No notification was sent either: it would have been refused.
		must(t, p.out.Flush(soon(t)))
		meet(p.in)
		must(t, same(nil, r.Bytes(), make([]byte, size)))
		wantUnharmed(t, p)
	})
}

func TestEachRightWorksWithoutTheOthers(t *testing.T) {
	t.Parallel()
	eachRegion(t, 128<<10, func(t *testing.T, p pair, r *Region) {
		p.server.Handle(9, func(Message) {})
		for rights := range CanAll + 1 {
			for need, list := range accesses(soon(t), p.out, r.Key(rights), 0) {
				for i := 0; need&rights != 0 && i < len(list); i++ {
					must(t, list[i]())
				}
			}
		}
	})
}

func TestAtomicOnAMisalignedRegion(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "shm")
	wantDenied(t, p.out, p.server.Register(make([]byte, 64)[1:]).Key(CanAll), 0, CanAtomic, ErrMisaligned)
}

func TestKeyDiesWithItsRegion(t *testing.T) {
	t.Parallel()
	eachRegion(t, 128<<10, func(t *testing.T, p pair, r *Region) {
		key := r.Key(CanAll)
		must(t, p.out.Put(soon(t), key, 0, payload(1, 8))) // On shm this maps it.
		must(t, r.Close())
		wantDenied(t, p.out, key, 0, CanAll, ErrBadKey)
		p.out.memory.Sweep()
		wantDenied(t, p.out, key, 0, CanAll, ErrBadKey)
		wantDenied(t, p.out, r.Key(CanRead), 0, CanRead, ErrBadKey)
		wantError(t, r.Close(), "close region", net.ErrClosed)
		wantUnharmed(t, p)
	})
}

func TestAllocatedRegionIsReachedWithoutItsOwner(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "shm")
	key := newRegion(t, p.server, "Alloc", 128<<10).Key(CanAll)
	p.server.Handle(9, func(Message) {})
	must(t, p.out.Put(soon(t), key, 0, nil))
	p.in.session.Lock()
	defer p.in.session.Unlock()
	for _, list := range accesses(soon(t), p.out, key, 0) {
		for _, access := range list {
			must(t, access())
		}
	}
}

func TestRegionClosedDuringALargeTransfer(t *testing.T) {
	t.Parallel()
	const size = 16 << 20
	zeros := make([]byte, size)
	eachLane(t, func(t *testing.T, p pair) {
		owned, room := make([]byte, size), make([]byte, size)
		for name, start := range map[string]func(Key) *Request{
			"put": func(key Key) *Request { return p.out.StartPut(soon(t), key, 0, payload(1, size)) },
			"get": func(key Key) *Request { return p.out.StartGet(soon(t), key, 0, room) },
		} {
			eventually(t, "a "+name+" to be interrupted", func() bool {
				copy(owned, payload(2, size))
				r := p.server.Register(owned)
				request := startAndAwaitBytes(t, func() *Request { return start(r.Key(CanAll)) }, p.out, p.in)
				must(t, r.Close())
				clear(owned)
				_, err := request.Wait(soon(t))
				must(t, p.out.Flush(soon(t)))
				meet(p.in)
				must(t, same(nil, owned, zeros))
				if err != nil {
					wantError(t, err, name, ErrBadKey)
				} else if name == "get" {
					must(t, same(nil, room, payload(2, size)))
				}
				return err != nil
			})
		}
		if bytes.Equal(room, zeros) {
			t.Error("the get had not begun")
		}
		wantUnharmed(t, p)
	})
}

// startAndAwaitBytes returns once the endpoints have received a part of a large transfer, or all of it.
func startAndAwaitBytes(t *testing.T, start func() *Request, endpoints ...*Endpoint) *Request {
	before := bytesReceived(endpoints...)
	request := start()
	eventually(t, "the transfer to begin", func() bool { return bytesReceived(endpoints...) > before+300<<10 || request.Done() })
	return request
}

func bytesReceived(endpoints ...*Endpoint) (total uint64) {
	for _, e := range endpoints {
		for _, lane := range e.Snapshot().Lanes {
			total += lane.BytesReceived
		}
	}
	return total
}

func TestAllocRefusesImpossibleSizes(t *testing.T) {
	t.Parallel()
	n := openNode(t, Config{})
	for _, size := range []int{-1, math.MaxInt} {
		_, err := n.Alloc(size)
		wantError(t, err, fmt.Sprint(size), ErrOutOfBounds)
	}
}

func remoteKey(t *testing.T, e *Endpoint, kind string) (key Key) {
	t.Helper()
	reply, err := e.Call(soon(t), "key", []byte(kind))
	must(t, err)
	must(t, key.UnmarshalBinary(reply))
	return key
}

func TestFlushedPutIsSeenByATargetToldByOtherMeans(t *testing.T) {
	t.Parallel()
	server := startProcess(t, "server")
	messenger, seed := dial(t, openNode(t, Config{}), server.greeting), uint64(0)
	for lane, config := range laneConfigs {
		e := dial(t, openNode(t, config), server.greeting)
		for _, kind := range regionKinds {
			key := remoteKey(t, e, kind)
			for _, piece := range []int{4 << 10, 4 << 20} {
				seed++
				data := payload(seed, 4<<20)
				for offset := 0; offset < len(data); offset += piece {
					e.StartPut(soon(t), key, offset, data[offset:][:piece])
				}
				must(t, e.Flush(soon(t)))
				seen, err := messenger.Call(soon(t), "look", []byte(kind))
				if err = same(err, seen, data); err != nil {
					t.Fatalf("%s, %s, pieces of %d: %v", lane, kind, piece, err)
				}
			}
		}
	}
}
