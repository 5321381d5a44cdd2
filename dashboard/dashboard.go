// Package dashboard shows a node in a browser: its policy, each endpoint's plan
// and the reason for it, the traffic on each lane, and its errors.
//
// Call [Serve], or mount [New] in a server of your own. The dashboard only reads
// snapshots, and only while somebody looks. Whoever holds its token sees all of
// them; text from peers and plugins is not trusted and stays text.
//
// Beneath internal/, a request passes access, monitor samples the node, view
// renders the sample, and feed sends each new rendering to the open pages.
package dashboard

import (
	"context"
	"net/http"
	"path"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/access"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// Node is what the dashboard needs of a *core.Node.
type Node interface {
	Snapshot() core.Snapshot
}

// A Handler serves one node's dashboard. Any goroutine may call it.
type Handler struct {
	guard      *access.Guard
	routes     http.Handler
	closeFeeds context.CancelFunc
}

// New returns the dashboard of node. Its page is at "/?token=" + [Handler.Token].
// Under a prefix, wrap it in [http.StripPrefix].
func New(node Node, options ...Option) *Handler {
	var s settings
	for _, apply := range options {
		apply(&s)
	}
	guard := access.NewGuard(s.token, s.hosts)
	feeds, closeFeeds := context.WithCancel(context.Background())
	return &Handler{
		guard:      guard,
		routes:     guard.RequireOwnSite(routes(feeds, guard, monitor.New(node.Snapshot))),
		closeFeeds: closeFeeds,
	}
}

// Token returns the secret that a request must carry, either as the query
// parameter "token" or as "Authorization: Bearer".
func (h *Handler) Token() string { return h.guard.Token() }

// ServeHTTP answers a request for the page, its feed, its assets or the JSON API.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A stripped prefix may have taken the leading slash with it, and the
	// router's answer to that would be a redirect that leaves the prefix.
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = path.Clean("/"+r.URL.Path), ""
	h.routes.ServeHTTP(w, r)
}

// Close ends the live feeds, present and future. An [http.Server] does not close
// websockets when it stops, so pass Close to its RegisterOnShutdown.
func (h *Handler) Close() { h.closeFeeds() }
