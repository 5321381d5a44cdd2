package view

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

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
