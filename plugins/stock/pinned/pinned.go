// Package pinned is the stock policy "pinned": a label says which lanes an endpoint takes.
package pinned

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmlane/wasmlane/sdk"
)

// A parameter that starts with pinPrefix gives the lanes for one value of the label.
const pinPrefix = "pin."

type policy struct {
	label, otherwise string
	pins             sdk.Params
}

// Policy returns the policy.
func Policy() sdk.Policy {
	p := &policy{label: "lane"}
	return sdk.Policy{Name: "pinned", Start: p.start, Select: p.selectPlan}
}

func (p *policy) start(s sdk.Start) error {
	p.label, p.otherwise, p.pins = s.Params.String("label", p.label), s.Params.String("default", ""), sdk.Params{}
	rest := maps.Clone(s.Params)
	for name, lanes := range s.Params {
		if value, isPin := strings.CutPrefix(strings.ToLower(strings.TrimSpace(name)), pinPrefix); isPin {
			if strings.TrimSpace(lanes) == "" {
				return errors.New("parameter " + strconv.Quote(name) + " names no lane; give one, such as tcp/eth1")
			}
			p.pins[value] = lanes
			delete(rest, name)
		}
	}
	return rest.Only("label", "default", pinPrefix+"VALUE")
}

// wanted returns the endpoint's pin: lane names, kinds or interfaces, with commas between.
func (p *policy) wanted(in sdk.SelectInput) string {
	value := cmp.Or(sdk.Params(in.Peer.Labels).String(p.label, ""), sdk.Params(in.Labels).String(p.label, ""))
	if len(p.pins) > 0 {
		return p.pins.String(value, p.otherwise)
	}
	return cmp.Or(value, p.otherwise)
}

func (p *policy) selectPlan(in sdk.SelectInput) sdk.Plan {
	wanted := p.wanted(in)
	if wanted == "" {
		return sdk.BestPlan("no pin", in.Lanes)
	}
	var lanes []sdk.Lane
	for word := range strings.SplitSeq(wanted, ",") {
		for _, lane := range in.Lanes {
			if matches(lane, strings.TrimSpace(word)) && !slices.Contains(lanes, lane) {
				lanes = append(lanes, lane)
			}
		}
	}
	// A peer's label may be longer than a reason.
	reason := "pinned to " + strconv.Quote(wanted[:min(len(wanted), 64)])
	if len(lanes) == 0 {
		return sdk.BestPlan(reason+", which is not available", in.Lanes)
	}
	return sdk.BestPlan(reason, lanes)
}

func matches(lane sdk.Lane, word string) bool {
	name, _, _ := strings.Cut(lane.Name, "#") // Lanes that share an interface are numbered.
	return strings.EqualFold(word, lane.Name) || strings.EqualFold(word, name) ||
		strings.EqualFold(word, lane.Kind) || strings.EqualFold(lane.Kind+"/"+word, name)
}
