package fabrictest

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/wasmlane/wasmlane/hostfabric"
)

func (e *End) pin(data []byte, access hostfabric.Access) hostfabric.Pinned {
	mover, ok := e.Lane.(hostfabric.Mover)
	if !ok {
		e.t.Skip("this lane carries only frames")
	}
	pinned, err := mover.Pinner().Pin(data, access)
	must(e.t, err)
	e.t.Cleanup(pinned.Release)
	return pinned
}

// move returns when all of moves have ended, or the lane has failed.
func (e *End) move(moves ...hostfabric.Move) error {
	mover := e.Lane.(hostfabric.Mover)
	goal := mover.Moved() + uint64(len(moves))
	for _, m := range moves {
		mover.Start(m)
	}
	return e.await(goal)
}

func (e *End) await(goal uint64) error {
	for mover := e.Lane.(hostfabric.Mover); ; {
		_, err := e.Poll(e.batch[:])
		if mover.Moved() == goal {
			return nil
		}
		if err == nil {
			err = e.sleep(e.WakeOnArrival())
		}
		if err != nil {
			return err
		}
	}
}

func movesNeedNoHelp(t *testing.T, from, to *End) {
	size := 3 * from.Info().Chunk
	sent, region, back := make([]byte, size), make([]byte, size), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	remote := to.pin(region, hostfabric.RemoteRead|hostfabric.RemoteWrite).Remote()
	for _, local := range [][]byte{sent, back} {
		place, random := from.pin(local, hostfabric.LocalWrite).Local(), rand.New(rand.NewPCG(1, uint64(local[0])))
		var moves []hostfabric.Move
		// A whole chunk, and then more small moves than any queue holds.
		for at, length := 0, from.Info().Chunk; at < size; at, length = at+length, min(1+random.IntN(8<<10), size-at-length) {
			moves = append(moves, hostfabric.Move{Local: place.Plus(at), Remote: remote.Plus(at), Length: length, Write: &local[0] == &sent[0]})
		}
		if must(t, from.move(moves...)); !bytes.Equal(region, sent) || !bytes.Equal(local, sent) {
			t.Fatal("the bytes changed on their way")
		}
	}
}

func refusedWrite(spoil func(region hostfabric.Pinned) hostfabric.Place, access hostfabric.Access) func(t *testing.T, from, to *End) {
	return func(t *testing.T, from, to *End) {
		memory := make([]byte, 8<<10)
		remote, local := spoil(to.pin(memory[:4<<10], access)), from.pin(bytes.Repeat([]byte{1}, 100), 0).Local()
		if err := from.move(hostfabric.Move{Local: local, Remote: remote, Length: 100, Write: true}); err == nil || errors.Is(err, errNoWake) {
			t.Fatalf("the move ended with %v", err)
		}
		if from.Hangup(); bytes.IndexByte(memory, 1) >= 0 {
			t.Fatal("the memory was written")
		}
	}
}

func pastTheEnd(region hostfabric.Pinned) hostfabric.Place { return region.Remote().Plus(4<<10 - 50) }

func released(region hostfabric.Pinned) hostfabric.Place {
	region.Release()
	return region.Remote()
}

func recallStopsReads(t *testing.T, from, to *End) {
	chunk := from.Info().Chunk
	room := make([]byte, chunk)
	remote, local := to.pin(bytes.Repeat([]byte{1}, chunk), hostfabric.RemoteRead).Remote(), from.pin(room, hostfabric.LocalWrite).Local()
	mover := from.Lane.(hostfabric.Mover)
	// Most have not begun when they are recalled.
	const moves = 1 << 10
	for range moves {
		mover.Start(hostfabric.Move{Local: local, Remote: remote, Length: chunk})
	}
	failed := false
	for number := uint64(moves); number > 0; number-- {
		failed = mover.Recall(number) || failed
	}
	clear(room)
	if err := from.await(moves); (err != nil) != failed || errors.Is(err, errNoWake) {
		t.Fatalf("the recall failed the lane: %v; the lane says %v", failed, err)
	}
	if from.Hangup(); bytes.IndexByte(room, 1) >= 0 {
		t.Fatal("the memory was written after the recall")
	}
}
