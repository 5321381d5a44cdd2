package dashboard

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/wasmlane/wasmlane/dashboard/internal/access"
	"github.com/wasmlane/wasmlane/dashboard/internal/feed"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
	"github.com/wasmlane/wasmlane/dashboard/internal/view"
	"github.com/wasmlane/wasmlane/web"
)

// viewerPatience is how far a viewer may fall behind its feed before it is dropped.
const viewerPatience = 10 * time.Second

// routes lists everything that the dashboard answers. Feeds end when feeds does.
func routes(feeds context.Context, guard *access.Guard, m *monitor.Monitor) http.Handler {
	overview := m.Share(view.Overview)
	snapshot := m.Share(func(s *monitor.Sample) ([]byte, error) { return json.Marshal(s.Snapshot) })

	private := http.NewServeMux()
	private.Handle("GET /{$}", current(overview, func(w http.ResponseWriter, r *http.Request, f monitor.Frame) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = view.Page(f).Render(r.Context(), w) // It fails only if the viewer has left.
	}))
	private.Handle("GET /feed", feed.Handler(feeds, overview, viewerPatience))
	private.Handle("GET /api/snapshot", current(snapshot, func(w http.ResponseWriter, _ *http.Request, f monitor.Frame) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(f.Body)
	}))
	private.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "No such page. A dashboard under a prefix must be wrapped in http.StripPrefix.", http.StatusNotFound)
	})

	// Whatever is not an asset needs the token, so that no new route can forget it.
	all := http.NewServeMux()
	all.Handle("GET /static/{file}", http.FileServerFS(web.Files))
	all.Handle("/", guard.RequireToken(private))
	return all
}

// current answers with a frame of the node as it is after the request arrived.
func current(source *monitor.Source, write func(http.ResponseWriter, *http.Request, monitor.Frame)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		frame, err := source.After(time.Now())
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		write(w, r, frame)
	}
}
