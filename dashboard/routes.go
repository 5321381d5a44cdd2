package dashboard

import (
	"cmp"
	"net/http"
	"time"

	"github.com/wasmlane/wasmlane/dashboard/internal/api"
	"github.com/wasmlane/wasmlane/dashboard/internal/feed"
	"github.com/wasmlane/wasmlane/dashboard/internal/metrics"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
	"github.com/wasmlane/wasmlane/dashboard/internal/view"
	"github.com/wasmlane/wasmlane/web"
)

// viewerPatience is how far a viewer may fall behind its feed before it is dropped.
const viewerPatience = 10 * time.Second

// route lists everything that the dashboard answers. readOnly says why no policy can be changed, if that is so.
func (h *Handler) route(watcher monitor.Watcher, adminOf api.AdminFunc, readOnly string) {
	viewing := func(serve func(http.ResponseWriter, *http.Request, view.Request), pageOf func(*http.Request) string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			request, err := view.ParseRequest(pageOf(r), r.URL.Query(), readOnly)
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			serve(w, r, request)
		}
	}
	servePage := func(w http.ResponseWriter, r *http.Request, request view.Request) {
		document, err := request.Document(request.Watch(watcher).After(time.Now()))
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(document) // It fails only if the viewer has left.
	}
	serveFeed := func(w http.ResponseWriter, r *http.Request, request view.Request) {
		feed.Feed{Watcher: request.Watch(watcher), Patience: viewerPatience}.Serve(h.life, w, r, request)
	}

	private := http.NewServeMux()
	for _, page := range view.Pages {
		private.Handle("GET /"+cmp.Or(page, "{$}"), viewing(servePage, func(*http.Request) string { return page }))
	}
	private.Handle("GET /feed", viewing(serveFeed, func(r *http.Request) string { return r.URL.Query().Get("view") }))
	private.Handle("GET /metrics", metrics.Handler(watcher))
	api.AddReading(private, watcher)
	api.AddChanges(private, adminOf)
	private.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "No such page. A dashboard under a prefix must be wrapped in http.StripPrefix.", http.StatusNotFound)
	})

	// Whatever is not an asset needs the token, so that no new route can forget it.
	all := http.NewServeMux()
	all.Handle("GET /static/{file}", http.FileServerFS(web.Files))
	all.Handle("/", h.guard.RequireToken(private))
	h.routes = h.guard.RequireOwnSite(all)
}
