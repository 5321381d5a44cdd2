package digest

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxSearch bounds the text of a search, in bytes.
	MaxSearch = 1000
	// PageSize is the number of endpoints on a page of results.
	PageSize = 50
)

// A Search picks and orders endpoints. The zero value gives the first page of all, the worst first.
type Search struct {
	// Text holds words that must all occur, in any letter case.
	Text string
	// State is one of States. Lane is the name or the kind of the ordered lane.
	State, Lane string
	// Sort names a column, with "-" before it for descending order.
	Sort string
	// Skip is the number of pages before the one wanted.
	Skip int
}

// States lists what a search can ask of an endpoint's state.
var States = []string{"trouble", "busy", "waiting", "open", "connecting", "resuming", "closed"}

var orders = map[string]func(a, b Endpoint) int{
	"id":        func(a, b Endpoint) int { return cmp.Compare(a.ID, b.ID) },
	"peer":      func(a, b Endpoint) int { return compareNames(a.Peer.Name, b.Peer.Name) },
	"state":     func(a, b Endpoint) int { return cmp.Compare(b.Tone, a.Tone) },
	"lane":      func(a, b Endpoint) int { return cmp.Compare(a.Plan.Ordered, b.Plan.Ordered) },
	"sending":   func(a, b Endpoint) int { return cmp.Compare(a.Rate.Sent, b.Rate.Sent) },
	"receiving": func(a, b Endpoint) int { return cmp.Compare(a.Rate.Received, b.Rate.Received) },
	"latency":   func(a, b Endpoint) int { return cmp.Compare(a.Ordered().RoundTrip, b.Ordered().RoundTrip) },
	"changes":   func(a, b Endpoint) int { return cmp.Compare(a.LaneChanges, b.LaneChanges) },
	"opened":    func(a, b Endpoint) int { return a.Opened.Compare(b.Opened) },
}

// ParseSearch reads the parameters q, state, lane, sort and page.
func ParseSearch(query url.Values) (Search, error) {
	word := func(name string) string { return strings.ToLower(strings.TrimSpace(query.Get(name))) }
	s := Search{Text: strings.TrimSpace(query.Get("q")), State: word("state"), Lane: word("lane"), Sort: word("sort")}
	page, err := strconv.Atoi(cmp.Or(word("page"), "1"))
	column, _ := s.Order()
	switch {
	case len(s.Text) > MaxSearch || len(s.Lane) > MaxSearch:
		return Search{}, fmt.Errorf("q and lane may have %d bytes at most", MaxSearch)
	case s.State != "" && !slices.Contains(States, s.State):
		return Search{}, fmt.Errorf("state must be one of %s", strings.Join(States, ", "))
	case orders[column] == nil:
		return Search{}, fmt.Errorf("sort must be one of %s, with - before it for descending order", strings.Join(slices.Sorted(maps.Keys(orders)), ", "))
	case err != nil || page < 1:
		return Search{}, fmt.Errorf("page must be a number from 1, and not %.20q", word("page"))
	}
	s.Skip = page - 1
	return s, nil
}

// Values is the inverse of ParseSearch.
func (s Search) Values() url.Values {
	query := url.Values{"q": {s.Text}, "state": {s.State}, "lane": {s.Lane}, "sort": {s.Sort}}
	if s.Skip > 0 {
		query.Set("page", strconv.Itoa(s.Skip+1))
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return query
}

// Order returns the column to sort by, and the direction.
func (s Search) Order() (column string, descending bool) {
	return strings.CutPrefix(cmp.Or(s.Sort, "state"), "-")
}

// Found is one page of a search's results.
type Found struct {
	Total   int `json:"total"`
	Matched int `json:"matched"`
	// Page counts from 1. A search that asks for one past the end gets the last.
	Page      int        `json:"page"`
	Pages     int        `json:"pages"`
	Endpoints []Endpoint `json:"endpoints"`
}

// Run searches all, and overwrites it.
func (s Search) Run(all []Endpoint) Found {
	words := strings.Fields(strings.ToLower(s.Text))
	matched := slices.DeleteFunc(all, func(e Endpoint) bool { return !s.hasState(e) || !s.hasLane(e) || !mentions(e, words) })
	column, descending := s.Order()
	order := orders[column]
	slices.SortFunc(matched, func(a, b Endpoint) int {
		byID := cmp.Compare(a.ID, b.ID)
		if descending {
			a, b = b, a
		}
		return cmp.Or(order(a, b), byID)
	})
	pages := max(1, (len(matched)+PageSize-1)/PageSize)
	skip := min(s.Skip, pages-1)
	return Found{
		Total: len(all), Matched: len(matched), Page: skip + 1, Pages: pages,
		Endpoints: matched[skip*PageSize : min((skip+1)*PageSize, len(matched))],
	}
}

func (s Search) hasState(e Endpoint) bool {
	switch s.State {
	case "":
		return true
	case "trouble":
		return e.Tone >= Warn
	case "busy":
		return e.Rate.Total() > 0
	case "waiting":
		return len(e.Waiting) > 0
	}
	return string(e.State) == s.State
}

func (s Search) hasLane(e Endpoint) bool {
	return s.Lane == "" || strings.EqualFold(e.Plan.Ordered, s.Lane) || e.Ordered().Kind == s.Lane
}

func mentions(e Endpoint, words []string) bool {
	if len(words) == 0 {
		return true
	}
	fields := []string{e.Peer.Name, e.Address, e.Plan.Ordered, e.Plan.Reason, e.PlannedBy}
	for key, value := range e.Peer.Labels {
		fields = append(fields, key+"="+value)
	}
	text := strings.ToLower(strings.Join(fields, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// compareNames puts worker-9 before worker-10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
