package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/a-h/templ"

	"github.com/wasmlane/wasmlane/dashboard/internal/digest"
)

// A mapLayout puts the node at the origin, and its peers in a column on each side.
type mapLayout struct{ peers int }

const (
	mapHalfWidth = 340
	mapColumn    = 150
	mapRow       = 34
)

func (l mapLayout) box() string {
	height := max(4, (l.peers+1)/2) * mapRow
	return fmt.Sprint(-mapHalfWidth, -height/2, 2*mapHalfWidth, height)
}

type spoke struct {
	x, y, textX  int
	path, anchor string
}

func (l mapLayout) spoke(i int) spoke {
	side, anchor, row, rows := 1, "start", i, (l.peers+1)/2
	if i >= rows {
		side, anchor, row, rows = -1, "end", i-rows, l.peers-rows
	}
	x, y := side*mapColumn, (2*row+1-rows)*mapRow/2
	return spoke{x: x, y: y, textX: x + side*14, anchor: anchor, path: fmt.Sprintf("M0 0C%d 0 %d %d %d %d", 2*x/3, x/2, y, x, y)}
}

// shorten fits a name beside its spoke. It keeps the end, where numbered names differ.
func shorten(name string) string {
	const most = 17
	if runes := []rune(name); len(runes) > most {
		return string(runes[:most/2]) + "…" + string(runes[len(runes)-most/2:])
	}
	return name
}

func peerAttributes(s scene, e digest.Endpoint) templ.Attributes {
	return templ.Attributes{
		"href": string(s.endpointLink(e.ID)), "data-kind": clip(e.Ordered().Kind), "data-tone": e.Tone.String(), "data-busy": e.Rate.Total() > 0,
	}
}

func peerSummary(e digest.Endpoint) string {
	return nodeName(e.Peer) + ": " + stateText(e) + ", " + orDash(e.Plan.Ordered)
}

// stateText says what is wrong with an open endpoint instead of calling it open.
func stateText(e digest.Endpoint) string {
	if down := digest.LanesDown(e.EndpointSnapshot); down > 0 && e.Tone == digest.Warn {
		return plural(down, "lane") + " down"
	}
	return clip(string(e.State))
}

// A laneUse counts the endpoints that have one lane as their ordered lane.
type laneUse struct {
	name, kind string
	endpoints  int
}

func laneUses(endpoints []digest.Endpoint) (uses []laneUse) {
	for _, e := range endpoints {
		i := slices.IndexFunc(uses, func(u laneUse) bool { return u.name == e.Plan.Ordered })
		switch {
		case i >= 0:
			uses[i].endpoints++
		case e.Plan.Ordered != "" && len(uses) < maxSeries:
			uses = append(uses, laneUse{e.Plan.Ordered, e.Ordered().Kind, 1})
		}
	}
	slices.SortFunc(uses, func(a, b laneUse) int { return cmp.Compare(a.name, b.name) })
	return uses
}

func countTone(endpoints []digest.Endpoint, tone digest.Tone) (n int) {
	for _, e := range endpoints {
		if e.Tone == tone {
			n++
		}
	}
	return n
}
