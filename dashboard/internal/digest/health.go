package digest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// A Tone says how things stand. A worse one is greater.
type Tone int

// The tones.
const (
	Idle Tone = iota
	Good
	Warn
	Bad
)

func (t Tone) String() string { return [...]string{"idle", "good", "warn", "bad"}[t] }

// MarshalText gives the tone's name.
func (t Tone) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// Health is a state in one line, the worst first.
type Health struct {
	Tone Tone   `json:"tone"`
	Text string `json:"text"`
}

// findings are the parts of a line of health.
type findings []Health

// note adds "n nouns" and the rest, unless n is zero.
func (f *findings) note(tone Tone, n int, noun, rest string) {
	if n > 0 {
		*f = append(*f, Health{tone, Plural(n, noun) + " " + rest})
	}
}

func (f *findings) noteGroups(groups []Group) {
	var tones [Bad + 1]int
	for _, g := range groups {
		tones[g.Tone]++
	}
	f.note(Bad, tones[Bad], "group", "failed")
	f.note(Warn, tones[Warn], "group", "held up")
}

func (f findings) line() Health {
	slices.SortStableFunc(f, func(a, b Health) int { return cmp.Compare(b.Tone, a.Tone) })
	texts := make([]string, len(f))
	for i, finding := range f {
		texts[i] = finding.Text
	}
	return Health{f[0].Tone, strings.Join(texts, " · ")}
}

// HealthOf sums up a node.
func HealthOf(s *monitor.Sample) Health {
	switch {
	case s.Silence != nil:
		return Health{Bad, "Not answering"}
	case s.Taken.IsZero():
		return Health{Idle, "Connecting"}
	}
	states, lanesDown := map[core.EndpointState]int{}, 0
	for i := range s.Snapshot.Endpoints {
		states[s.Snapshot.Endpoints[i].State]++
		lanesDown += LanesDown(&s.Snapshot.Endpoints[i])
	}
	var f findings
	f.note(Bad, states[core.EndpointResuming], "endpoint", "without a working lane")
	f.noteGroups(Groups([]*monitor.Sample{s}))
	f.note(Warn, lanesDown, "lane", "down")
	lasting, overcome := RecentErrors(s)
	f.note(Warn, lasting, "kind", "of error in the last minute")
	f.note(Good, states[core.EndpointOpen], "endpoint", "open")
	f.note(Idle, overcome, "kind", "of error overcome in the last minute")
	f.note(Idle, states[core.EndpointConnecting], "endpoint", "connecting")
	if states[core.EndpointOpen]+states[core.EndpointResuming] == 0 {
		f = append(f, Health{Idle, "No open endpoints"})
	}
	return f.line()
}

// HealthOfJob sums up many nodes, of which there is at least one.
func HealthOfJob(nodes []*monitor.Sample) Health {
	var silent, awaited, troubled, well int
	for _, s := range nodes {
		switch {
		case s.Silence != nil:
			silent++
		case s.Taken.IsZero():
			awaited++
		case HealthOf(s).Tone >= Warn:
			troubled++
		default:
			well++
		}
	}
	var f findings
	f.note(Bad, silent, "node", "not answering")
	f.noteGroups(Groups(nodes))
	f.note(Warn, troubled, "node", "in trouble")
	f.note(Good, well, "node", "healthy")
	f.note(Idle, awaited, "node", "connecting")
	return f.line()
}

// Recent reports whether an error has occurred in the minute before now.
func Recent(r core.ErrorRecord, now time.Time) bool { return now.Sub(r.Last) < time.Minute }

// RecentErrors counts the nodes' groups of errors that are Recent, by whether what failed has worked since.
func RecentErrors(nodes ...*monitor.Sample) (lasting, overcome int) {
	for _, s := range nodes {
		for _, record := range s.Snapshot.Errors {
			switch {
			case !Recent(record, s.Now()):
			case record.Recovered:
				overcome++
			default:
				lasting++
			}
		}
	}
	return lasting, overcome
}

// Plural gives "1 lane" or "1,200 lanes".
func Plural[N int | uint64](n N, noun string) string {
	return fmt.Sprint(humanize.Comma(int64(n)), " ", english.PluralWord(int(n), noun, ""))
}
