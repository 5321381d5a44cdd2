package feed_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"go.uber.org/goleak"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/feed"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

const (
	patience = 3 * time.Second
	interval = 500 * time.Millisecond
	deadline = time.Minute
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig serves a feed and records what it costs and whom it has let go.
type rig struct {
	url                          string
	frame                        []byte
	snapshots, rendered, serving atomic.Int64
	ended                        sync.Map
}

func (r *rig) Render(*monitor.Round) ([]byte, error) {
	r.rendered.Add(1)
	return r.frame, nil
}

func (r *rig) Snapshot() core.Snapshot {
	r.snapshots.Add(1)
	return core.Snapshot{}
}

func newRig(t *testing.T, frameSize int) *rig {
	r := &rig{frame: bytes.Repeat([]byte("x"), frameSize)}
	f := feed.Feed{Patience: patience, Watcher: monitor.New(r)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.serving.Add(1)
		defer r.serving.Add(-1)
		f.Serve(t.Context(), w, request, r)
		r.ended.Store(request.URL.RawQuery, true)
	}))
	t.Cleanup(server.Close)
	r.url = "ws" + strings.TrimPrefix(server.URL, "http") + "/?"
	return r
}

// watch joins as the named viewer, reads until done says so, and leaves.
func (r *rig) watch(t *testing.T, name string, done func(frames int) bool) {
	conn, _, err := websocket.DefaultDialer.Dial(r.url+name, nil)
	if err != nil {
		t.Error(err)
		return
	}
	defer conn.Close()
	err = conn.SetReadDeadline(time.Now().Add(deadline))
	for frames := 0; err == nil && !done(frames); frames++ {
		_, _, err = conn.ReadMessage()
	}
	if err != nil {
		t.Errorf("viewer %s: %v", name, err)
	}
}

// joinDeaf adds a viewer that never reads, and stays connected until the test ends.
func (r *rig) joinDeaf(t *testing.T) {
	conn, _, err := websocket.DefaultDialer.Dial(r.url+"deaf", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
}

func (r *rig) hasEnded(name string) bool {
	_, ended := r.ended.Load(name)
	return ended
}

// awaitEnd waits until the named viewer has been let go, and no other is left.
func (r *rig) awaitEnd(t *testing.T, name string) {
	t.Helper()
	for start := time.Now(); !r.hasEnded(name) || r.serving.Load() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > deadline {
			t.Fatalf("viewer %s, or another, is still being fed", name)
		}
	}
}

func TestViewersComeAndGoAndOneNeverReads(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4<<10)
	start := time.Now()
	r.joinDeaf(t)
	var viewers sync.WaitGroup
	for i := range 200 {
		viewers.Go(func() {
			time.Sleep(time.Duration(i) * 5 * time.Millisecond)
			r.watch(t, "passing", func(frames int) bool { return frames > i%3 })
		})
	}
	// A viewer that reads is fed throughout, and for longer than patience.
	r.watch(t, "steady", func(frames int) bool {
		return r.hasEnded("deaf") && frames > int(patience/interval)+2
	})
	viewers.Wait()
	r.awaitEnd(t, "steady")

	snapshots, rendered := r.snapshots.Load(), r.rendered.Load()
	if most := int64(time.Since(start)/interval) + 2; snapshots > most || rendered > most {
		t.Errorf("202 viewers cost %d snapshots and %d renderings; one viewer costs at most %d", snapshots, rendered, most)
	}
	time.Sleep(2 * interval)
	if later := r.snapshots.Load(); later != snapshots {
		t.Errorf("%d snapshots were taken with nobody looking", later-snapshots)
	}
}

func TestViewerThatBlocksTheWriteIsDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t, 64<<20)
	r.joinDeaf(t)
	r.awaitEnd(t, "deaf")
	if n := r.rendered.Load(); n != 1 {
		t.Errorf("%d frames were made, so the first write did not block", n)
	}
}

func TestOversizedMessageEndsTheFeed(t *testing.T) {
	t.Parallel()
	conn, _, err := websocket.DefaultDialer.Dial(newRig(t, 1).url, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.SetPingHandler(func(string) error { return nil }) // A pong could fail before the close frame is read.
	err = conn.WriteMessage(websocket.TextMessage, make([]byte, 513))
	for err == nil {
		_, _, err = conn.ReadMessage()
	}
	if !websocket.IsCloseError(err, websocket.CloseMessageTooBig) {
		t.Errorf("the feed ended with %v", err)
	}
}
