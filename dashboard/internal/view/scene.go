package view

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/wasmlane/wasmlane/dashboard/internal/digest"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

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
