//go:build verbs && linux && cgo

package verbs

import (
	"runtime"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric/verbs/internal/ibv"
	"github.com/wasmlane/wasmlane/internal/cpu"
)

const (
	// A post of at least heavyPost bytes that gets through fewer than cardPace a nanosecond has moved them itself.
	heavyPost = 128 << 10
	cardPace  = 8
)

// A courier makes a queue's heavy posts on a goroutine of its own, if the device is
// software and does the work within the call. The lane's user would otherwise hold its
// session and the whole device for that long, and two such devices would share one core.
type courier struct {
	// laborious says that the last heavy post was slow.
	laborious bool
	// While the goroutine is out, every work joins bag, and so keeps its place.
	out bool
	bag []ibv.Work
}

// handOverLocked gives works to the device, now or soon.
func (q *queue) handOverLocked(works []ibv.Work) {
	bytes := 0
	for i := range works {
		bytes += int(works[i].Length)
	}
	if q.out || q.laborious && bytes >= heavyPost {
		if q.bag = append(q.bag, works...); !q.out {
			q.out = true
			go q.deliver()
		}
		return
	}
	q.notePostLocked(post(q.pair, works, bytes))
}

// A receipt is the result of a post. Only a heavy one is timed.
type receipt struct {
	heavy, slow bool
	err         error
}

func post(pair *ibv.QueuePair, works []ibv.Work, bytes int) receipt {
	if bytes < heavyPost {
		return receipt{err: pair.Post(works)}
	}
	start := cpu.Now()
	err := pair.Post(works)
	return receipt{true, cpu.Now()-start > time.Duration(bytes/cardPace), err}
}

func (q *queue) notePostLocked(r receipt) {
	if r.heavy {
		q.laborious = r.slow
	}
	if r.err != nil {
		q.failLocked(r.err)
	}
}

// deliver empties the bag. The queue pair is not destroyed before it has returned.
func (q *queue) deliver() {
	d := q.device
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(q.bag) > 0 && q.failure == nil {
		n, bytes := 0, 0
		for ; n < min(len(q.bag), ibv.Batch) && bytes < heavyPost; n++ {
			bytes += int(q.bag[n].Length)
		}
		pair, works := q.pair, q.bag[:n]
		q.bag = q.bag[n:]
		d.mu.Unlock()
		r := post(pair, works, bytes)
		// The runtime takes the P from a goroutine that stays in C for long, which is dearer than to yield.
		runtime.Gosched()
		d.mu.Lock()
		q.notePostLocked(r)
	}
	q.out, q.bag = false, nil
}
