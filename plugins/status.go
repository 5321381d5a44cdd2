package plugins

import (
	"maps"
	"slices"
	"time"
)

// Info describes a policy.
type Info struct {
	Name string `json:"name"`
	// Source says where it came from, and Hash is the module's SHA-256 in hex. For
	// the native policy, Name and Source are "built-in" and Hash is empty.
	Source string            `json:"source"`
	Hash   string            `json:"hash"`
	Hooks  []string          `json:"hooks"`
	Params map[string]string `json:"params"`
	Loaded time.Time         `json:"loaded"`
	// Swaps counts the modules that the host has put in force.
	Swaps uint64 `json:"swaps"`
	// Calls counts the questions put to this policy, and Failures those that another had to answer.
	Calls    uint64 `json:"calls"`
	Failures uint64 `json:"failures"`
	// Traps counts the calls that trapped or overran their budget, each of which cost the
	// policy its instance. LastFailure is the latest of any kind, in words.
	Traps       uint64 `json:"traps"`
	LastFailure string `json:"last_failure"`
	// Time is what the Calls took together, and Slowest the longest. The built-in policy is not timed.
	Time    time.Duration `json:"time_ns"`
	Slowest time.Duration `json:"slowest_ns"`
	// Counters and Logs are the policy's own counts and its last few lines.
	Counters map[string]uint64 `json:"counters"`
	Logs     []string          `json:"logs"`
}

// A Rollout is what stands beside the policy in force.
type Rollout struct {
	// Candidate is nil if none is being tried.
	Candidate *Candidate `json:"candidate"`
	// LastGood names the policy that answers when the one in force fails.
	LastGood string `json:"last_good"`
	// History holds the latest changes, oldest first.
	History []Change `json:"history"`
}

// A Candidate is a policy on trial, as a shadow or as a canary.
type Candidate struct {
	Policy Info `json:"policy"`
	// Canary is the percentage of endpoints that it governs, and zero for a shadow.
	Canary float64 `json:"canary"`
	// Shadow is nil for a canary.
	Shadow *Comparison `json:"shadow"`
}

// A Change is one entry of the history. A refused module may have no Name or Hash.
type Change struct {
	Time    time.Time `json:"time"`
	Name    string    `json:"name"`
	Hash    string    `json:"hash"`
	Source  string    `json:"source"`
	Outcome Outcome   `json:"outcome"`
	Reason  string    `json:"reason"`
}

// An Outcome is what became of a policy.
type Outcome string

// The outcomes. Replaced is that of a candidate whose trial a later load ended.
const (
	Loaded     Outcome = "loaded"
	Shadow     Outcome = "shadow"
	Canary     Outcome = "canary"
	Promoted   Outcome = "promoted"
	Replaced   Outcome = "replaced"
	RolledBack Outcome = "rolled-back"
	Refused    Outcome = "refused"
)

// Info describes the policy in force.
func (h *Host) Info() Info {
	l := h.lineup.Load()
	return l.describe(l.live)
}

// Status describes the policy in force and what stands beside it, at one moment.
func (h *Host) Status() (Info, Rollout) {
	l := h.lineup.Load()
	r := Rollout{LastGood: builtinName, History: slices.Clone(l.history)}
	if l.lastGood != nil {
		r.LastGood = l.lastGood.info.Name
	}
	if l.candidate != nil {
		r.Candidate = &Candidate{Policy: l.describe(l.candidate), Canary: l.percent}
	}
	if l.shadow != nil {
		r.Candidate.Shadow = l.shadow.result()
	}
	return l.describe(l.live), r
}

func (l *lineup) describe(s *seat) Info {
	info, output := s.info, s.latestOutput()
	info.Hooks, info.Params, info.Swaps = s.manifest.HookNames(), maps.Clone(info.Params), l.swaps
	info.Counters, info.Logs = maps.Clone(output.counters), slices.Clone(output.logs)
	info.Traps, info.Time, info.Slowest = s.traps.Load(), time.Duration(s.spent.Load()), time.Duration(s.slowest.Load())
	if failure := s.lastFailure.Load(); failure != nil {
		info.LastFailure = *failure
	}
	// In this order, Failures never exceeds Calls.
	info.Failures = s.failures.Load()
	info.Calls = s.calls.Load()
	return info
}
