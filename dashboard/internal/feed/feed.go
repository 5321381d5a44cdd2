// Package feed sends a page its new content over a websocket, one text message
// for each round.
//
// Each viewer has two goroutines, which its request awaits, and no queue: it gets
// the newest frame when it is ready for one, so it delays nobody else.
// The caller checks Host, Origin and token. What a viewer sends is ignored.
package feed

import (
	"context"
	"net/http"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// maxIncoming bounds a message from a viewer, who has nothing to say.
const maxIncoming = 512

// A Feed serves the viewers of one dashboard.
type Feed struct {
	Watcher monitor.Watcher
	// Patience is how far a viewer may fall behind before it is dropped.
	Patience time.Duration
}

// Serve sends a viewer what renderer makes of each round, until it leaves, it falls behind, or ctx ends.
func (f Feed) Serve(ctx context.Context, w http.ResponseWriter, r *http.Request, renderer monitor.Renderer) {
	var upgrader websocket.Upgrader
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return // Upgrade has answered with the reason.
	}
	v := viewer{Feed: f, conn: conn, joined: time.Now()}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(v.awaitPongs)
	group.Go(func() error { return v.sendFrames(ctx, renderer) })
	<-ctx.Done()
	conn.Close()     // This also frees a blocked write.
	_ = group.Wait() // However a feed ends, the cure is the same: the page reconnects.
}

type viewer struct {
	Feed
	conn   *websocket.Conn
	joined time.Time
}

// sendFrames follows each frame with a ping that carries the time. Socket buffers
// would hide a viewer that does not read for minutes; its missing pongs do not.
func (v viewer) sendFrames(ctx context.Context, renderer monitor.Renderer) error {
	// Any sample young enough will do at first, so that joining costs the node nothing.
	after := v.joined.Add(-time.Second)
	for {
		round := v.Watcher.After(after)
		frame, err := round.Frame(renderer)
		if err != nil {
			return err
		}
		if err := v.conn.WriteMessage(websocket.TextMessage, frame); err != nil {
			return err
		}
		if err := v.conn.WriteMessage(websocket.PingMessage, []byte(time.Since(v.joined).String())); err != nil {
			return err
		}
		after = round.Taken
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(round.Due())):
		}
	}
}

// awaitPongs fails once the newest ping that the viewer has answered is older than patience.
func (v viewer) awaitPongs() error {
	readUpTo := func(sent time.Duration) error { return v.conn.SetReadDeadline(v.joined.Add(sent + v.Patience)) }
	v.conn.SetReadLimit(maxIncoming)
	v.conn.SetPongHandler(func(echo string) error {
		if sent, err := time.ParseDuration(echo); err == nil {
			return readUpTo(min(sent, time.Since(v.joined)))
		}
		return nil // The protocol allows pongs that answer no ping.
	})
	err := readUpTo(0)
	for err == nil {
		_, _, err = v.conn.NextReader()
	}
	return err
}
