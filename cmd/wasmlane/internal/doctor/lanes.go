package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/remote"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/sdk"
)

// checkPeer first connects as a program would, to learn which lanes come up and why
// the others do not. Then it sends data over each kind alone.
func (e *examination) checkPeer(ctx context.Context, drivers []core.Driver) {
	var lanes []core.LaneSnapshot
	var there core.Snapshot
	err := e.visit(ctx, e.config, func(ctx context.Context, ep *core.Endpoint) (err error) {
		there, err = ep.Admin("").SnapshotOf(ctx, core.Scope{MaxEndpoints: -1})
		if err == nil || errors.Is(err, core.ErrUnknownMethod) {
			e.add("peer", passed, fmt.Sprintf("%s answers at %s", ep.Peer().Name, e.address))
			lanes = settledLanes(ctx, ep)
			return nil
		}
		return err
	})
	if err != nil {
		e.fail("peer", err)
		return
	}
	if !e.ownPeer && there.Machine.CPUs > 0 {
		e.findings = append(e.findings, judgeCPU("peer's cpu", there.Machine))
	}
	for _, driver := range drivers {
		e.checkKind(ctx, driver, slices.DeleteFunc(slices.Clone(lanes), func(l core.LaneSnapshot) bool { return l.Kind != driver.Kind }), there)
	}
}

// visit gives the dial and then use a timeout each.
func (e *examination) visit(ctx context.Context, config core.Config, use func(context.Context, *core.Endpoint) error) error {
	defer terminal.Busy("trying %s over %s", e.address, cmp.Or(strings.Join(config.Lanes, ", "), "every lane"))()
	node, err := core.Open(config)
	if err != nil {
		return err
	}
	defer node.Close()
	dialling, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	ep, err := node.Dial(dialling, e.address)
	if err != nil {
		return err
	}
	using, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	return use(using, ep)
}

// settledLanes waits until no lane is being probed, or ctx ends.
func settledLanes(ctx context.Context, ep *core.Endpoint) []core.LaneSnapshot {
	for ; ; time.Sleep(5 * time.Millisecond) {
		lanes := ep.Snapshot().Lanes
		if ctx.Err() != nil || !slices.ContainsFunc(lanes, func(l core.LaneSnapshot) bool { return l.State == core.LaneProbing }) {
			return lanes
		}
	}
}

func (e *examination) checkKind(ctx context.Context, driver core.Driver, lanes []core.LaneSnapshot, there core.Snapshot) {
	check := "lane " + driver.Kind
	switch {
	case driver.Reason != "":
		e.add(check, e.weigh(driver.Kind, driver.Reason), driver.Reason)
		return
	case len(lanes) == 0:
		reason := "the peer offers no such lane"
		if i := slices.IndexFunc(there.Drivers, func(d core.Driver) bool { return d.Kind == driver.Kind }); i >= 0 && there.Drivers[i].Reason != "" {
			reason += "; there, " + there.Drivers[i].Reason
		}
		for _, d := range driver.Devices {
			if d.Reason != "" {
				reason += fmt.Sprintf("; %s: %s", d.Name, d.Reason)
			}
		}
		e.add(check, warned, reason)
		return
	}
	works := slices.ContainsFunc(lanes, func(l core.LaneSnapshot) bool { return l.State == core.LaneUp })
	for _, lane := range lanes {
		reason := cmp.Or(lane.Reason, fmt.Sprintf("no answer for %v", e.timeout))
		switch v := e.weigh(lane.Kind, reason); {
		case lane.State == core.LaneUp:
			e.add("lane "+lane.Name, passed, upInWords(lane))
		case works && v == failed: // A host often has interfaces that lead nowhere.
			e.add("lane "+lane.Name, warned, reason)
		default:
			e.add("lane "+lane.Name, v, reason)
		}
	}
	if works {
		e.checkData(ctx, driver.Kind)
	}
}

// weigh tells a lane that nobody could expect from one that ought to work.
func (e *examination) weigh(kind, reason string) verdict {
	expected := []string{"settings do not allow", "the settings name only", "is on another host", "needs Linux"}
	if !slices.Contains(e.allowed, kind) || slices.ContainsFunc(expected, func(sign string) bool { return strings.Contains(reason, sign) }) {
		return noted
	}
	return failed
}

func upInWords(lane core.LaneSnapshot) string {
	text := fmt.Sprintf("up; a probe came back in %v", lane.RoundTrip.Round(time.Microsecond))
	if lane.Encrypted {
		text += "; encrypted"
	}
	return text
}

// checkData finds what a probe cannot, such as a path that drops full-sized packets.
func (e *examination) checkData(ctx context.Context, kind string) {
	check, only := "data on "+kind, e.config
	only.Lanes = []string{kind}
	err := e.visit(ctx, only, func(ctx context.Context, ep *core.Endpoint) error {
		payload := make([]byte, core.MaxEcho)
		_, _ = rand.Read(payload) // It never fails.
		err := ep.Admin("").Echo(ctx, payload)
		if errors.Is(err, core.ErrTooLarge) { // The least MaxMessage that a peer can have is this.
			payload = payload[:sdk.MaxEager]
			err = ep.Admin("").Echo(ctx, payload)
		}
		if err == nil {
			e.add(check, passed, humanize.IBytes(uint64(len(payload)))+" went there and back intact")
		}
		return err
	})
	switch {
	case errors.Is(err, core.ErrUnknownMethod):
		e.add(check, noted, remote.Describe(err))
	case errors.Is(err, context.DeadlineExceeded):
		e.findings = append(e.findings, finding{
			check, failed, "probes pass, but data does not: " + remote.Describe(err),
			"Check that the MTU is the same along the path. On a very slow link, raise --timeout.",
		})
	case err != nil:
		e.fail(check, err)
	}
}
