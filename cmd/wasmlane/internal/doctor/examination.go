package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/child"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/remote"
	"github.com/wasmlane/wasmlane/core"
)

// A verdict says how much a finding matters. Only a failure sets the exit status.
type verdict string

const (
	passed verdict = "ok"
	noted  verdict = "note"
	warned verdict = "warn"
	failed verdict = "fail"
)

type finding struct {
	Check   string  `json:"check"`
	Verdict verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Cure    string  `json:"cure"`
}

// An examination is one run. Without an address, its peer is a second process of its own.
type examination struct {
	address string
	ownPeer bool
	config  core.Config
	timeout time.Duration
	// allowed lists the kinds of lane that the settings ask for.
	allowed  []string
	findings []finding
}

func (e *examination) add(check string, v verdict, detail string) {
	f := finding{Check: check, Verdict: v, Detail: detail}
	if v == warned || v == failed {
		f.Cure = core.CureFor(detail)
	}
	e.findings = append(e.findings, f)
}

func (e *examination) fail(check string, err error) { e.add(check, failed, remote.Describe(err)) }

func (e *examination) run(ctx context.Context) {
	// A key of its own keeps a fault of the user's key from hiding the others.
	ownKey := e.config
	ownKey.Key, ownKey.TLS = child.NewKey(), nil
	here, err := describeNode(ownKey)
	if err != nil {
		e.fail("settings", err)
		return
	}
	e.checkSettings(here.Settings)
	e.allowed = strings.Split(named(here.Settings, "Lanes").Value, ",")
	hasKey := e.checkKey()
	e.checkMachine(here.Machine)
	if e.address != "" {
		if hasKey {
			e.checkPeer(ctx, here.Drivers)
		}
		return
	}
	peer, err := child.Start(ctx, ownKey.Key, "doctor", "--as-peer")
	if err != nil {
		e.fail("peer", err)
		return
	}
	defer peer.Stop()
	e.address, e.config, e.ownPeer = peer.Address, ownKey, true
	e.checkPeer(ctx, here.Drivers)
}

func describeNode(config core.Config) (core.Snapshot, error) {
	node, err := core.Open(config)
	if err != nil {
		return core.Snapshot{}, err
	}
	defer node.Close()
	return node.Snapshot(), nil
}

func named(settings []core.Setting, name string) core.Setting {
	return settings[slices.IndexFunc(settings, func(s core.Setting) bool { return s.Name == name })]
}

func (e *examination) checkSettings(settings []core.Setting) {
	var set []string
	for _, s := range settings {
		if s.Source == core.FromVariable {
			set = append(set, s.Variable+"="+s.Value)
		}
	}
	if len(set) == 0 {
		set = []string{"the defaults"}
	}
	e.add("settings", passed, strings.Join(set, " "))
}

func (e *examination) checkKey() bool {
	s, err := describeNode(e.config)
	if err != nil {
		e.fail("key", err)
		return false
	}
	switch key := named(s.Settings, "Key"); key.Source {
	case core.FromKeyFile:
		e.add("key", passed, fmt.Sprintf("from %s; other users and hosts need the same", key.File))
	case core.FromVariable:
		e.add("key", passed, "from "+key.Variable)
	default:
		e.add("key", passed, "a certificate stands in its place")
	}
	return true
}
