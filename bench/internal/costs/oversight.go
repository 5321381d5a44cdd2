package costs

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/gorilla/websocket"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// oversight compares the message rate with a wasm policy and an open dashboard against that with neither.
// Each sample has new nodes, and lasts long enough to meet the policy's and the feed's timers.
func oversight(l *lab) ([]Figure, error) {
	sample := func(policy string) (rate float64, err error) {
		defer l.clear()
		p, err := l.connect(policy, "shm")
		if err != nil {
			return 0, err
		}
		stopWatching := func() error { return nil }
		if policy != native {
			stopWatching, err = l.watch(p.node)
		}
		if err == nil {
			_, err = l.rate(p, l.Run/5)
		}
		if err != nil {
			return 0, err
		}
		rate, err = l.rate(p, 2*l.Run)
		return rate, errors.Join(err, stopWatching())
	}
	bare, watched, err := alternate(3*l.Rounds,
		func() (float64, error) { return sample(native) }, func() (float64, error) { return sample(stock.Default) })
	if err != nil {
		return nil, err
	}
	return []Figure{{"Throughput lost to a wasm policy and an open dashboard", 100 * (1 - stats.Median(watched)/stats.Median(bare)), 2, "%",
		fmt.Sprintf("%.2f M/s against %.2f, 8 B on shm; spreads %.0f%% and %.0f%%",
			stats.Median(watched), stats.Median(bare), stats.Spread(watched), stats.Spread(bare))}}, nil
}

// watch serves node's dashboard and reads its feed. stop fails if the feed had ended by itself.
func (l *lab) watch(node *core.Node) (stop func() error, err error) {
	ctx, cancel := context.WithCancel(l.ctx)
	l.onClear(cancel)
	page, err := dashboard.Serve(ctx, node)
	if err != nil {
		return nil, err
	}
	feed, err := url.Parse(page)
	if err != nil {
		return nil, err
	}
	feed.Scheme, feed.Path = "ws", "/feed"
	conn, _, err := websocket.DefaultDialer.DialContext(ctx, feed.String(), nil)
	if err != nil {
		return nil, err
	}
	l.onClear(func() { conn.Close() })
	if _, _, err := conn.ReadMessage(); err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			_, _, err = conn.ReadMessage()
		}
		ended <- err
	}()
	return func() error {
		select {
		case err := <-ended:
			return fmt.Errorf("the dashboard's feed ended: %w", err)
		default:
			return conn.Close()
		}
	}, nil
}
