package view

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/wasmlane/wasmlane/dashboard/internal/digest"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// The pages, by their paths. All are in one folder, so that one relative link works from any.
const (
	overviewPage  = ""
	endpointsPage = "endpoints"
	endpointPage  = "endpoint"
	errorsPage    = "errors"
	policiesPage  = "policies"
	groupsPage    = "groups"
	nodePage      = "node"
)

// Pages lists the paths of the pages, without the leading slash.
var Pages = []string{overviewPage, endpointsPage, endpointPage, errorsPage, policiesPage, groupsPage, nodePage}

// A Request says what a viewer wants to see. Viewers with equal requests share their frames.
type Request struct {
	page string
	// token is the one in the viewer's URL, which links pass on. One that came in a header stays out of the page.
	token string
	// address picks one of a job's nodes, and id one of its endpoints.
	address string
	id      uint64
	search  digest.Search
	// window is the charts', or zero for one that fits the history.
	window   time.Duration
	readOnly string
}

// ParseRequest reads the query of a page's URL. readOnly says why no policy can be changed, if that is so.
func ParseRequest(page string, query url.Values, readOnly string) (r Request, err error) {
	text := func(name string) string { return strings.TrimSpace(query.Get(name)) }
	r = Request{page: page, token: text("token"), address: text("node"), readOnly: readOnly}
	switch {
	case !slices.Contains(Pages, page):
		err = fmt.Errorf("there is no view %.40q", page)
	case len(r.address) > maxText:
		err = errors.New("node is too long to be an address")
	case page == endpointsPage:
		r.search, err = digest.ParseSearch(query)
	case page == endpointPage:
		if r.id, err = strconv.ParseUint(text("id"), 10, 64); err != nil || r.id == monitor.Everything {
			err = errors.New("id must be an endpoint's number")
		}
	case page == overviewPage && text("range") != "":
		if r.window, _ = time.ParseDuration(strings.ToLower(text("range"))); !slices.Contains(windows, r.window) {
			err = errors.New("range must be 30s, 1m, 2m or 5m")
		}
	}
	return r, err
}

// Watch returns a watcher whose rounds hold all that the page needs.
func (r Request) Watch(w monitor.Watcher) monitor.Watcher {
	if r.page == endpointPage {
		return monitor.Detailing(w, r.address, r.id)
	}
	return w
}

// A scene is a request together with the round that answers it.
type scene struct {
	Request
	round *monitor.Round
	// node is nil on the pages of a whole job, and for an address that is not watched.
	node *monitor.Sample
}

func (r Request) on(round *monitor.Round) scene { return scene{r, round, round.Node(r.address)} }

func (s scene) wholeJob() bool { return s.round.OfJob && s.address == "" }

// nodes returns those that the page is about.
func (s scene) nodes() []*monitor.Sample {
	if s.node != nil {
		return []*monitor.Sample{s.node}
	}
	return s.round.Nodes
}

// at returns the scene of the node at address, or of the whole job for "".
func (s scene) at(address string) scene {
	s.address, s.node = address, s.round.Node(address)
	return s
}

// link leads to a page of the scene's node. It changes query.
func (s scene) link(page string, query url.Values) templ.SafeURL {
	if query == nil {
		query = url.Values{}
	}
	for name, value := range map[string]string{"token": s.token, "node": s.address} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return templ.SafeURL(cmp.Or(page, "./") + "?" + query.Encode())
}

func (s scene) endpointLink(id uint64) templ.SafeURL {
	return s.link(endpointPage, url.Values{"id": {strconv.FormatUint(id, 10)}})
}

func (s scene) searchLink(search digest.Search) templ.SafeURL {
	return s.link(endpointsPage, search.Values())
}

// subject names the node or the job that the page is about.
func (s scene) subject() string {
	switch {
	case s.wholeJob():
		return "Job of " + plural(len(s.round.Nodes), "node")
	case s.node == nil:
		return clip(s.address)
	}
	return sampleName(s.node)
}

// sampleName falls back on the address for a node that has never answered.
func sampleName(node *monitor.Sample) string {
	if node.Taken.IsZero() {
		return clip(node.Address)
	}
	return nodeName(node.Snapshot.Node)
}

func (s scene) title() string {
	switch {
	case s.page == overviewPage && s.wholeJob():
		return "Nodes"
	case s.page == overviewPage:
		return "Overview"
	case s.page == endpointPage:
		return fmt.Sprint("Endpoint ", s.id)
	}
	return strings.ToUpper(s.page[:1]) + s.page[1:]
}

func (s scene) health() digest.Health {
	if s.node == nil {
		return digest.HealthOfJob(s.round.Nodes)
	}
	return digest.HealthOf(s.node)
}
