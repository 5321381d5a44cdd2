package fabrictest

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/wasmlane/wasmlane/hostfabric"
)

// Run checks a driver against the contract. It listens on address once for each case.
func Run(t *testing.T, driver hostfabric.Driver, address string, options hostfabric.Options) {
	for name, check := range map[string]func(t *testing.T, from, to *End){
		"frames arrive whole and in order":       framesArriveInOrder,
		"a full lane pushes back and recovers":   fullLaneRecovers,
		"held frames leave with the next post":   heldFramesLeave,
		"a kept frame outlasts traffic":          keptFrameOutlastsTraffic,
		"a close comes after the last frame":     closeComesLast,
		"a disarmed lane can be armed again":     disarmedLaneWakesAgain,
		"a retainer gives back what is not read": retainerGivesBack,
		"a retainer puts frames of any size":     retainerPuts,
		"moves need no help from the peer":       movesNeedNoHelp,
		"a move needs the right":                 refusedWrite(hostfabric.Pinned.Remote, hostfabric.RemoteRead),
		"a move stays in bounds":                 refusedWrite(pastTheEnd, hostfabric.RemoteWrite),
		"released memory is out of reach":        refusedWrite(released, hostfabric.RemoteWrite),
		"a recall stops reads":                   recallStopsReads,
	} {
		t.Run(name, func(t *testing.T) {
			dialler, listener := Connect(t, driver, address, options)
			if info := dialler.Info(); info.Unusable != "" || info.Chunk == 0 || info.Encrypted != options.Encrypt {
				t.Fatalf("unfit lane: %+v", info)
			}
			check(t, dialler, listener)
			if !dialler.closed && !listener.closed {
				exchange(t, listener, dialler, mixedFrames(9, 20, listener.Info().Chunk))
			}
		})
	}
}

func mixedFrames(seed uint64, count, chunk int) []hostfabric.Frame {
	random := rand.New(rand.NewPCG(seed, 0))
	noise := make([]byte, 2*max(chunk, hostfabric.MaxFrame))
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(noise)
	cut := func(n int) []byte { return noise[random.IntN(len(noise)-n):][:n] }
	frames := make([]hostfabric.Frame, count)
	for i := range frames {
		head := cut(1 + random.IntN(hostfabric.MaxBulkHead))
		switch random.IntN(16) {
		case 0:
			frames[i] = hostfabric.Frame{Head: head, Body: cut(hostfabric.MaxFrame - len(head))}
		case 1:
			frames[i] = hostfabric.Frame{Head: head, Body: cut(chunk), Bulk: true}
		case 2:
			frames[i] = hostfabric.Frame{Head: head, Body: cut(random.IntN(chunk)), Bulk: true}
		default:
			frames[i] = hostfabric.Frame{Head: head, Body: cut(random.IntN(1 << random.IntN(17)))}
		}
	}
	return frames
}

func exchange(t *testing.T, from, to *End, frames []hostfabric.Frame) {
	t.Helper()
	sent := make(chan error, 1)
	go func() {
		var err error
		for batch := range slices.Chunk(frames, 5) {
			err = errors.Join(err, from.Send(batch...))
		}
		sent <- err
	}()
	expect(t, to, frames)
	must(t, <-sent)
}

func expect(t *testing.T, to *End, frames []hostfabric.Frame) {
	t.Helper()
	for i, want := range frames {
		got, err := to.Receive()
		must(t, err)
		if !bytes.Equal(got, slices.Concat(want.Head, want.Body)) {
			t.Fatalf("frame %d of %d bytes came as %d different ones", i, len(want.Head)+len(want.Body), len(got))
		}
	}
}

func framesArriveInOrder(t *testing.T, from, to *End) {
	exchange(t, from, to, mixedFrames(1, 1500, from.Info().Chunk))
}

func fullLaneRecovers(t *testing.T, from, to *End) {
	var taken []hostfabric.Frame
	body := make([]byte, 20<<10)
	for full := false; !full; {
		if len(taken) == 1<<14 {
			t.Fatal("the lane took 320 MiB that nobody read")
		}
		// Reusing the buffer shows that the lane keeps none of the caller's.
		body[0], body[len(body)-1] = byte(len(taken)), byte(len(taken))
		n, err := from.Post([]hostfabric.Frame{{Head: []byte("h"), Body: body}}, false)
		if full = errors.Is(err, hostfabric.ErrFull); !full {
			must(t, err)
		}
		if n == 1 {
			taken = append(taken, hostfabric.Frame{Head: []byte("h"), Body: bytes.Clone(body)})
		}
	}
	clear(body)
	last := hostfabric.Frame{Head: []byte("last")}
	sent := make(chan error, 1)
	go func() { sent <- from.Send(last) }()
	expect(t, to, append(taken, last))
	must(t, <-sent)
}

func heldFramesLeave(t *testing.T, from, to *End) {
	frames := []hostfabric.Frame{{Head: []byte("one")}, {Head: []byte("t"), Body: []byte("wo")}}
	if n, err := from.Post(frames, true); n != len(frames) || err != nil {
		t.Fatalf("Post = %d, %v", n, err)
	}
	must(t, from.Send())
	expect(t, to, frames)
}

func keptFrameOutlastsTraffic(t *testing.T, from, to *End) {
	// Each round leaves the kept frame at another place in the lane's memory.
	for round, size := range []int{1, 5000, hostfabric.MaxFrame, 100, hostfabric.MaxFrame, hostfabric.MaxFrame} {
		want := bytes.Repeat([]byte{byte(round + 1)}, size)
		sent := make(chan error, 1)
		go func() { sent <- from.Send(hostfabric.Frame{Head: want}) }()
		arrival, err := to.Next()
		must(t, errors.Join(err, <-sent))
		release := to.Keep([]hostfabric.Arrival{arrival})
		exchange(t, from, to, mixedFrames(uint64(round), 150, from.Info().Chunk))
		if round == 5 {
			to.Hangup()
		}
		if !bytes.Equal(arrival.Data, want) {
			t.Fatalf("round %d: the kept frame changed", round)
		}
		release()
	}
}

func closeComesLast(t *testing.T, from, to *End) {
	frames := []hostfabric.Frame{{Head: []byte("parting")}, {Head: []byte("words")}}
	must(t, from.Send(frames...))
	from.Hangup()
	expect(t, to, frames)
	if _, err := to.Receive(); err == nil || errors.Is(err, errNoWake) || errors.Is(err, hostfabric.ErrPeerExited) {
		t.Fatalf("after an orderly close: %v", err)
	}
}

func disarmedLaneWakesAgain(t *testing.T, from, to *End) {
	disarmer, ok := to.Lane.(hostfabric.Disarmer)
	if !ok {
		t.Skip("the lane is no Disarmer")
	}
	for seed := range uint64(20) {
		to.WakeOnArrival()
		disarmer.Disarm()
		exchange(t, from, to, mixedFrames(seed, 1, from.Info().Chunk))
	}
}

func retainerGivesBack(t *testing.T, from, to *End) {
	retainer, ok := from.Lane.(hostfabric.Retainer)
	if !ok {
		t.Skip("the session keeps this lane's frames")
	}
	exchange(t, from, to, mixedFrames(2, 100, from.Info().Chunk))
	if n, err := to.Poll(to.batch[:]); n != 0 || err != nil {
		t.Fatalf("Poll = %d, %v", n, err)
	}
	must(t, from.Send(hostfabric.Frame{Head: []byte("a")}, hostfabric.Frame{Head: []byte("b"), Body: []byte("c")}))
	to.Hangup()
	var unread []string
	retainer.Unread(func(frame []byte) { unread = append(unread, string(frame)) })
	if !slices.Equal(unread, []string{"a", "bc"}) {
		t.Fatalf("unread = %q", unread)
	}
}

func retainerPuts(t *testing.T, from, to *End) {
	retainer, ok := from.Lane.(hostfabric.Retainer)
	if !ok {
		t.Skip("the session keeps this lane's frames")
	}
	refused := 0
	const words = "\x01\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00"
	const text = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&()*+,-./:;<=>?"
	for _, head := range []string{"", "HEAD"} {
		// An empty frame now and then changes where in a cache line the next begins.
		for step := range 3 * len(text) {
			size := []int{step / 3, 0, step / 3}[step%3]
			frame := hostfabric.Frame{Head: []byte(words + head + text[:size])}
			if !retainer.Put(1, 2, []byte(head), []byte(text[:size])) {
				refused++
				must(t, from.Send(frame)) // Put leaves it to Post to find room.
			}
			expect(t, to, []hostfabric.Frame{frame})
		}
	}
	if refused > 3 {
		t.Errorf("Put refused %d frames, though each was read at once", refused)
	}
}
