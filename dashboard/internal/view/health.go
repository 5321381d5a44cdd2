package view

import (
	"slices"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// health is the node's state in one line, the worst first. The style sheet colours it by tone.
type health struct{ tone, text string }

func healthOf(s *core.Snapshot) health {
	states := map[core.EndpointState]int{}
	var lanesDown, recentErrors int
	for i := range s.Endpoints {
		states[s.Endpoints[i].State]++
		lanesDown += countLanesDown(&s.Endpoints[i])
	}
	for _, record := range s.Errors {
		if s.Time.Sub(record.Last) < time.Minute {
			recentErrors++
		}
	}

	tone, parts := "idle", []string{"No open endpoints"}
	if n := states[core.EndpointOpen]; n > 0 {
		tone, parts = "good", []string{plural(n, "endpoint") + " open"}
	}
	if n := states[core.EndpointConnecting]; n > 0 {
		parts = append(parts, count(n)+" connecting")
	}
	if lanesDown > 0 {
		tone, parts = "warn", slices.Insert(parts, 0, plural(lanesDown, "lane")+" down")
	}
	if recentErrors > 0 {
		tone, parts = "warn", slices.Insert(parts, 0, plural(recentErrors, "kind")+" of error in the last minute")
	}
	if n := states[core.EndpointResuming]; n > 0 {
		tone, parts = "bad", slices.Insert(parts, 0, plural(n, "endpoint")+" without a working lane")
	}
	return health{tone: tone, text: strings.Join(parts, " · ")}
}

// countLanesDown leaves out closed endpoints, whose lanes are meant to be down.
func countLanesDown(e *core.EndpointSnapshot) (n int) {
	for i := range e.Lanes {
		if e.Lanes[i].State == core.LaneDown && e.State != core.EndpointClosed {
			n++
		}
	}
	return n
}
