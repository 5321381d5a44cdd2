// Package feed sends a page its new content over a websocket, one text message
// for each sample.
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

// Handler feeds each viewer from source until it leaves, it falls more than
// patience behind, or ctx ends.
func Handler(ctx context.Context, source *monitor.Source, patience time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var upgrader websocket.Upgrader
		conn, err := upgrader.Upgrade(w, r, nil)
		if err != nil {
			return // Upgrade has answered with the reason.
		}
		v := viewer{conn: conn, joined: time.Now(), patience: patience}
		group, ctx := errgroup.WithContext(ctx)
		group.Go(v.awaitPongs)
		group.Go(func() error { return v.sendFrames(ctx, source) })
		<-ctx.Done()
		conn.Close()     // This also frees a blocked write.
		_ = group.Wait() // However a feed ends, the cure is the same: the page reconnects.
	}
}

type viewer struct {
	conn     *websocket.Conn
	joined   time.Time
	patience time.Duration
}

// sendFrames follows each frame with a ping that carries the time. Socket buffers
// would hide a viewer that does not read for minutes; its missing pongs do not.
func (v viewer) sendFrames(ctx context.Context, source *monitor.Source) error {
	// Any sample young enough will do at first, so that joining costs the node nothing.
	after := v.joined.Add(-time.Second)
	for {
		frame, err := source.After(after)
		if err != nil {
			return err
		}
		if err := v.conn.WriteMessage(websocket.TextMessage, frame.Body); err != nil {
			return err
		}
		if err := v.conn.WriteMessage(websocket.PingMessage, []byte(time.Since(v.joined).String())); err != nil {
			return err
		}
		after = frame.Sample.Taken
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(frame.Sample.Due())):
		}
	}
}

// awaitPongs fails once the newest ping that the viewer has answered is older than patience.
func (v viewer) awaitPongs() error {
	readUpTo := func(sent time.Duration) error { return v.conn.SetReadDeadline(v.joined.Add(sent + v.patience)) }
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
