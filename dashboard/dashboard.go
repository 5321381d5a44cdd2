// Package dashboard shows a node, or a whole job, in a browser: which path each
// endpoint takes, why, and what has gone wrong. It also serves a JSON API and
// Prometheus metrics. docs/dashboard.md is the manual.
//
// Call [Serve] or [ServeJob], or mount [New] or [NewJob] in a server of your own.
// Whoever holds the token sees all that snapshots hold; to change a policy takes
// an admin token as well. Text from peers and plugins is not trusted and stays text.
//
// Beneath internal/, a request passes access; monitor samples the nodes and digest
// interprets the samples; view, api and metrics present them; and feed sends each
// new rendering to the open pages.
package dashboard

import (
	"context"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/access"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// Node is what the dashboard needs of a *core.Node.
type Node interface {
	Snapshot() core.Snapshot
}

// A Handler serves one dashboard. Any goroutine may call it.
type Handler struct {
	guard  *access.Guard
	routes http.Handler
	// life ends with Close, and with it the feeds and whatever is sampling.
	life     context.Context
	end      context.CancelFunc
	sampling sync.WaitGroup
}

func newHandler(s settings) *Handler {
	h := &Handler{guard: access.NewGuard(s.token, s.hosts)}
	h.life, h.end = context.WithCancel(context.Background())
	return h
}

// New returns the dashboard of node. Its page is at "/?token=" + [Handler.Token].
// Under a prefix, wrap it in [http.StripPrefix].
func New(node Node, options ...Option) *Handler {
	s := settingsOf(options)
	h, m := newHandler(s), monitor.New(node)
	if s.history {
		h.sampling.Go(func() { m.KeepHistory(h.life) })
	}
	adminOf, readOnly := localAdminOf(node, s)
	h.route(m, adminOf, readOnly)
	return h
}

// Token returns the secret that a request must carry, either as the query
// parameter "token" or as "Authorization: Bearer".
func (h *Handler) Token() string { return h.guard.Token() }

// ServeHTTP answers a request for a page, its feed, its assets, the JSON API or the metrics.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A stripped prefix may have taken the leading slash with it, and the
	// router's answer to that would be a redirect that leaves the prefix.
	clean := path.Clean("/" + r.URL.Path)
	if clean != "/" && strings.HasSuffix(r.URL.Path, "/") {
		clean += "/" // No page is there: its relative links would not work.
	}
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = clean, ""
	h.routes.ServeHTTP(w, r)
}

// Close ends the live feeds, present and future, and any sampling in the background. An
// [http.Server] does not close websockets when it stops, so pass Close to its RegisterOnShutdown.
func (h *Handler) Close() {
	h.end()
	h.sampling.Wait()
}
