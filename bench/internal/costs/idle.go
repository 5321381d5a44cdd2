package costs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// crowd adds n endpoints to the pair, each of which has made a call on its final lane.
func (l *lab) crowd(p pair, n int) error {
	endpoints := make([]*core.Endpoint, n)
	for i := range endpoints {
		var err error
		if endpoints[i], err = p.node.Dial(l.ctx, p.address); err != nil {
			return err
		}
	}
	for _, ep := range endpoints {
		err := l.until("an endpoint to settle", func() bool { return settled(ep) })
		if err == nil {
			_, err = ep.Call(l.ctx, pingMethod, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// idleNodes measures the listening process.
func idleNodes(l *lab) (figures []Figure, err error) {
	for _, n := range []int{1, l.Endpoints} {
		p, err := l.start(stock.Default)
		if err == nil {
			err = l.crowd(p, n)
		}
		if err != nil {
			return nil, err
		}
		time.Sleep(2 * l.Run)
		start := time.Now()
		before, errBefore := cpuTime(p.peer.Pid)
		time.Sleep(2 * l.Run * time.Duration(l.Rounds))
		after, errAfter := cpuTime(p.peer.Pid)
		elapsed := time.Since(start)
		private, errPrivate := procMiB(p.peer.Pid, "status", "RssAnon", "RssFile")
		// Each process has its share of a page that both map, and all of one that only it has touched.
		theirs, errTheirs := procMiB(p.peer.Pid, "smaps_rollup", "Pss_Shmem")
		ours, errOurs := procMiB(os.Getpid(), "smaps_rollup", "Pss_Shmem")
		if err := errors.Join(errBefore, errAfter, errPrivate, errTheirs, errOurs); err != nil {
			return nil, err
		}
		endpoints := p.node.Endpoints()
		if len(endpoints) != n {
			return nil, fmt.Errorf("%d of %d idle endpoints stayed open", len(endpoints), n)
		}
		onSHM := len(slices.DeleteFunc(endpoints, func(ep *core.Endpoint) bool { return !uses(ep, "shm") }))
		name := fmt.Sprintf("Idle node with %d endpoints", n)
		if n == 1 {
			name = "Idle node with one endpoint"
		}
		figures = append(figures,
			Figure{name + ": CPU", 100 * float64(after-before) / float64(elapsed), 1, "% of a core", fmt.Sprintf("over %.1f s; %d on shm", elapsed.Seconds(), onSHM)},
			Figure{name + ": memory", private + theirs + ours, 256, " MiB", fmt.Sprintf("%.1f MiB of it shared", theirs+ours)})
		l.clear()
	}
	return figures, nil
}

func busyBesideIdle(l *lab) ([]Figure, error) {
	var samplers []func() (float64, error)
	for _, idle := range []int{0, l.Endpoints} {
		p, err := l.connect(stock.Default, "shm")
		if err != nil {
			return nil, err
		}
		trip, err := l.roundTrips(p.ep)
		if err := errors.Join(err, l.crowd(p, idle)); err != nil {
			return nil, err
		}
		samplers = append(samplers, func() (float64, error) { return l.latency(trip) })
	}
	alone, crowded, err := alternate(l.Rounds, samplers[0], samplers[1])
	if err != nil {
		return nil, err
	}
	return []Figure{{fmt.Sprintf("Latency of one busy endpoint beside %d idle ones", l.Endpoints), stats.Median(crowded) / stats.Median(alone), 1.5, "×",
		fmt.Sprintf("%.3f µs against %.3f alone, 8 B tagged on shm", stats.Median(crowded), stats.Median(alone))}}, nil
}
