package costs

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// margin is how long traffic flows on each side of an event.
const margin = 5 * time.Millisecond

// longestGap returns the longest time between two arrivals, in milliseconds, from
// the start of event until a little after its end. One message is in flight, so
// no queue can hide a pause.
func longestGap(trip func() error, event func() error) (float64, error) {
	const before, during, after = 0, 1, 2
	var stage atomic.Int32
	happened := make(chan error, 1)
	time.AfterFunc(margin, func() {
		stage.Store(during)
		err := event()
		time.Sleep(margin)
		stage.Store(after)
		happened <- err
	})
	var longest, last time.Duration
	for start, seen := time.Now(), int32(before); seen != after; {
		if err := trip(); err != nil {
			return 0, errors.Join(err, <-happened)
		}
		now := time.Since(start)
		if seen = stage.Load(); seen != before {
			longest = max(longest, now-last)
		}
		last = now
	}
	return millis(longest), <-happened
}

// swapPauses covers the takeover by a policy that has been started as a shadow, and then
// the whole of LoadPolicy for modules that the node has compiled before. That also
// starts the module, for which two busy cores must make room.
func swapPauses(l *lab) (figures []Figure, err error) {
	for _, c := range []struct {
		name, other, otherLane string
		started                bool
	}{
		{"Traffic pause when a started policy takes over and changes the lane", stock.PreferTCP, "tcp", true},
		{"Traffic pause during LoadPolicy", stock.Default, "shm", false},
		{"Traffic pause during LoadPolicy that changes the lane", stock.PreferTCP, "tcp", false},
	} {
		p, err := l.connect(stock.PreferSHM, "shm")
		if err != nil {
			return nil, err
		}
		trip, err := l.roundTrips(p.ep)
		first, errFirst := stock.Wasm(stock.PreferSHM)
		other, errOther := stock.Wasm(c.other)
		if err := errors.Join(err, errFirst, errOther); err != nil {
			return nil, err
		}
		modules, lanes, swaps := [][]byte{first, other}, []string{"shm", c.otherLane}, 0
		var took time.Duration
		swap := func() (float64, error) {
			swaps++
			if c.started {
				if err := p.node.LoadPolicy(l.ctx, modules[swaps%2], core.AsShadow()); err != nil {
					return 0, err
				}
			}
			gap, err := longestGap(trip, func() error {
				defer func(start time.Time) { took = time.Since(start) }(time.Now())
				if c.started {
					return p.node.PromotePolicy()
				}
				return p.node.LoadPolicy(l.ctx, modules[swaps%2])
			})
			if err == nil && !uses(p.ep, lanes[swaps%2]) {
				err = fmt.Errorf("a swap did not put the traffic on %s", lanes[swaps%2])
			}
			return gap, err
		}
		rest := func() (float64, error) {
			return longestGap(trip, func() error { time.Sleep(took); return nil })
		}
		if _, err := swap(); err != nil { // This one compiles.
			return nil, err
		}
		gaps, usual, err := alternate(8*l.Rounds, swap, rest)
		if err != nil {
			return nil, err
		}
		figure := medianMillis(c.name, 1, gaps)
		figure.Detail += fmt.Sprintf("; %.3f ms with no swap", stats.Median(usual))
		figures = append(figures, figure)
		l.clear()
	}
	return figures, nil
}
