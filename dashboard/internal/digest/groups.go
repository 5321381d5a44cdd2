package digest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// Ranks wait for each other all the time. One that has waited for longer than this is held up.
const longWait = 3 * time.Second

// A Group is all that the watched members know of a group.
type Group struct {
	Name string `json:"name"`
	Health
	// Blamed lists the ranks that hold others up and are not known to wait themselves.
	Blamed []int  `json:"blamed"`
	Ranks  []Rank `json:"ranks"`
}

// A Rank is one member of a group.
type Rank struct {
	Address string `json:"address"`
	// Own is the rank's own view, and Node is where it came from. Both are nil if its node is not watched.
	Own  *core.GroupSnapshot `json:"-"`
	Node *monitor.Sample     `json:"-"`
	// Reporting is true if Own is current. The next three fields are then taken from it.
	Reporting  bool          `json:"reporting"`
	Collective string        `json:"collective"`
	Waited     time.Duration `json:"waited_ns"`
	WaitingFor []int         `json:"waiting_for"`
	// HoldsUp lists the ranks that wait for this one.
	HoldsUp []int `json:"holds_up"`
}

// Groups merges the nodes' views. Views belong together if they agree on the group's name and size.
func Groups(nodes []*monitor.Sample) []Group {
	type identity struct {
		name string
		size int
	}
	groups, places := []Group{}, map[identity]int{}
	for _, node := range nodes {
		for i := range node.Snapshot.Groups {
			view := &node.Snapshot.Groups[i]
			id := identity{view.Name, len(view.Members)}
			if _, known := places[id]; !known {
				places[id] = len(groups)
				groups = append(groups, Group{Name: id.name, Ranks: make([]Rank, id.size)})
			}
			groups[places[id]].add(node, view)
		}
	}
	for i := range groups {
		groups[i].judge()
	}
	return groups
}

func (g *Group) has(rank int) bool { return 0 <= rank && rank < len(g.Ranks) }

func (g *Group) add(node *monitor.Sample, view *core.GroupSnapshot) {
	for rank, member := range view.Members {
		g.Ranks[rank].Address = cmp.Or(g.Ranks[rank].Address, member.Address)
	}
	if !g.has(view.Rank) || g.Ranks[view.Rank].Reporting {
		return
	}
	own := &g.Ranks[view.Rank]
	own.Own, own.Node, own.Reporting = view, node, node.Silence == nil
	if !own.Reporting {
		return
	}
	if own.Collective = view.Collective; own.Collective != "" {
		own.Waited = node.Snapshot.Time.Sub(view.Since)
	}
	for _, other := range view.WaitingFor {
		if g.has(other) {
			own.WaitingFor = append(own.WaitingFor, other)
			g.Ranks[other].HoldsUp = append(g.Ranks[other].HoldsUp, view.Rank)
		}
	}
}

// HeldUp reports whether the rank has waited long for another.
func (r Rank) HeldUp() bool { return len(r.WaitingFor) > 0 && r.Waited > longWait }

// judge follows the waits to their ends, since a rank that waits itself only passes a delay on.
func (g *Group) judge() {
	var heldUp []int
	var failure, collective string
	for i, rank := range g.Ranks {
		slices.Sort(rank.HoldsUp)
		if rank.HeldUp() {
			heldUp, collective = append(heldUp, i), cmp.Or(collective, rank.Collective)
		}
		if len(rank.WaitingFor) == 0 && slices.ContainsFunc(rank.HoldsUp, func(other int) bool { return g.Ranks[other].HeldUp() }) {
			g.Blamed = append(g.Blamed, i)
		}
		if rank.Own != nil {
			failure = cmp.Or(failure, rank.Own.Failure)
		}
	}
	switch {
	case failure != "":
		g.Health = Health{Bad, "Failed: " + failure}
	case len(g.Blamed) > 0:
		g.Health = Health{Warn, fmt.Sprintf("Waiting for %s, with %s held up in %s", RankList(g.Blamed), RankList(heldUp), collective)}
	case len(heldUp) > 0:
		g.Health = Health{Warn, fmt.Sprintf("Every rank that is waited for waits itself, with %s held up in %s", RankList(heldUp), collective)}
	default:
		g.Health = Health{Good, "No rank is held up"}
	}
}

// RankList gives "rank 2" or "ranks 0–3, 7", and cuts a long list short.
func RankList(ranks []int) string {
	const mostRuns = 8
	ranks = slices.Compact(slices.Sorted(slices.Values(ranks)))
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	var runs []string
	for len(ranks) > 0 && len(runs) < mostRuns {
		run, length := strconv.Itoa(ranks[0]), 1
		for length < len(ranks) && ranks[length] == ranks[0]+length {
			length++
		}
		if length > 2 {
			run += "–" + strconv.Itoa(ranks[length-1])
		} else {
			length = 1
		}
		runs, ranks = append(runs, run), ranks[length:]
	}
	text := "ranks " + strings.Join(runs, ", ")
	if len(ranks) > 0 {
		text += fmt.Sprintf(" and %d more", len(ranks))
	}
	return text
}
