package costs

import (
	"errors"
	"fmt"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// lifeCycle times a new process's Open, a new node's first reply from it, and the news of its death.
func lifeCycle(l *lab) ([]Figure, error) {
	var opens, dials, deaths []float64
	for range 2 * l.Rounds {
		p, err := l.start(stock.Default)
		if err != nil {
			return nil, err
		}
		start := time.Now()
		ep, err := p.node.Dial(l.ctx, p.address)
		if err == nil {
			_, err = ep.Call(l.ctx, pingMethod, nil)
		}
		opens, dials = append(opens, millis(p.opened)), append(dials, millis(time.Since(start)))
		if err == nil {
			err = l.until("shared memory", func() bool { return uses(ep, "shm") })
		}
		if err != nil {
			return nil, err
		}
		time.Sleep(l.Run / 10) // Pollers go to sleep.
		start = time.Now()
		if err := p.peer.Kill(); err != nil {
			return nil, err
		}
		<-ep.Done()
		deaths = append(deaths, millis(time.Since(start)))
		if !errors.Is(ep.Err(), core.ErrPeerLost) {
			return nil, fmt.Errorf("a killed peer's endpoint ended with: %w", ep.Err())
		}
		l.clear()
	}
	return []Figure{
		medianMillis("Killed local peer noticed", 100, deaths),
		medianMillis("`Open`, in a new process", 10, opens),
		medianMillis("`Dial` to first reply", 10, dials),
	}, nil
}
