package costs

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
	"github.com/wasmlane/wasmlane/core"
)

// roundTrips starts the peer's echo, and returns what makes one round trip with it.
func (l *lab) roundTrips(ep *core.Endpoint) (func() error, error) {
	buffer := make([]byte, smallSize)
	_, err := ep.Call(l.ctx, echoMethod, nil)
	return func() error {
		err := ep.SendTag(l.ctx, echoTag, buffer)
		if err == nil {
			_, err = ep.RecvTag(l.ctx, echoTag, core.ExactTag, buffer)
		}
		return err
	}, err
}

// latency returns the median of half a round trip, in microseconds.
func (l *lab) latency(trip func() error) (float64, error) {
	const together = 16 // This keeps the clock out of the figure.
	var samples []float64
	for start, before := time.Now(), time.Duration(0); before < l.Run; {
		if err := repeat(together, trip); err != nil {
			return 0, err
		}
		now := time.Since(start)
		samples, before = append(samples, float64(now-before)/1e3/2/together), now
	}
	return stats.Median(samples), nil
}

func repeat(n int, operation func() error) error {
	for range n {
		if err := operation(); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) confirm(p pair, sent int) error { return confirm(l.ctx, p.node, p.ep, countID, sent) }

// confirm waits until the other side has handled the messages to its counter, and checks their number.
func confirm(ctx context.Context, node *core.Node, ep *core.Endpoint, counter core.HandlerID, sent int) error {
	answer := make(chan uint64, 1)
	node.Handle(counter+1, func(m core.Message) { answer <- binary.LittleEndian.Uint64(m.Payload) })
	if err := ep.Send(ctx, counter+1, nil); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case handled := <-answer:
		return checkCount(sent, handled)
	}
}

func checkCount(sent int, handled uint64) error {
	if handled != uint64(sent) {
		return fmt.Errorf("%d were sent and %d arrived", sent, handled)
	}
	return nil
}

// rate returns how many millions of small messages the peer confirms in a second.
func (l *lab) rate(p pair, d time.Duration) (float64, error) {
	payload, start, sent := make([]byte, smallSize), time.Now(), 0
	for ; sent%4096 != 0 || time.Since(start) < d; sent++ {
		if err := p.ep.Send(l.ctx, countID, nil, payload); err != nil {
			return 0, err
		}
	}
	err := l.confirm(p, sent)
	return float64(sent) / 1e6 / time.Since(start).Seconds(), err
}
