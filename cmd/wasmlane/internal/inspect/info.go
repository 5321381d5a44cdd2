// Package inspect holds `wasmlane info`, which describes this machine, and
// `wasmlane status`, which describes a running node. docs/command.md is the manual.
//
// What a node tells is a peer's text, and is printed only through package terminal.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/policyarg"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/remote"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/sdk"
)

// Commands returns info and status.
func Commands() []*cobra.Command { return []*cobra.Command{infoCommand(), statusCommand()} }

// info is what a node would find if it started here.
type info struct {
	Machine  core.Machine   `json:"machine"`
	Drivers  []core.Driver  `json:"drivers"`
	Plans    []forecast     `json:"plans"`
	Settings []core.Setting `json:"settings"`
}

// A forecast is the plan for a peer that has every lane of ours.
type forecast struct {
	Local  bool   `json:"local"`
	Policy string `json:"policy"`
	// Plan is nil if no lane could reach such a peer.
	Plan *sdk.Plan `json:"plan"`
}

func infoCommand() *cobra.Command {
	var policy string
	var asJSON bool
	params := policyarg.Params{}
	cmd := &cobra.Command{
		Use:   "info",
		Short: "Show this machine's lanes, the plans that they would get, and the settings",
		Example: `  wasmlane info
  wasmlane info --policy stock:prefer-tcp --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			found, err := gather(cmd.Context(), policy, params)
			switch {
			case err != nil:
				return remote.WithCure(err)
			case asJSON:
				return terminal.JSON(cmd.OutOrStdout(), found)
			}
			found.print(cmd.OutOrStdout())
			return nil
		},
	}
	policyarg.AddFlag(cmd, &policy, "ask this policy for the plans (default: the built-in one)")
	params.AddFlag(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func gather(ctx context.Context, policy string, params policyarg.Params) (info, error) {
	quiet := slog.New(slog.DiscardHandler)
	node, err := core.Open(core.Config{Logger: quiet})
	if err != nil {
		return info{}, err
	}
	defer node.Close()
	var hookFailure error
	host := plugins.NewHost(plugins.Options{Logger: quiet, Report: func(err error) { hookFailure = err }})
	defer host.Close()
	if policy != "" {
		defer terminal.Busy("loading %s", policy)()
		wasm, err := policyarg.Read(policy)
		if err == nil {
			err = host.Load(ctx, wasm, policy, plugins.WithParams(params))
		}
		if err != nil {
			return info{}, fmt.Errorf("--policy: %w", err)
		}
	} else if len(params) > 0 {
		return info{}, errors.New("--param needs --policy")
	}
	s := node.Snapshot()
	found := info{Machine: s.Machine, Drivers: s.Drivers, Settings: s.Settings}
	for i, local := range []bool{true, false} {
		f := forecast{Local: local}
		in := sdk.SelectInput{Endpoint: uint64(i + 1), Labels: s.Node.Labels, Peer: sdk.Peer{Name: "peer", Local: local}, Lanes: lanesTo(local, s.Drivers)}
		if len(in.Lanes) > 0 {
			plan, by := host.Select(in)
			f.Plan, f.Policy = new(plugins.Complete(plan, in.Lanes)), by
		}
		found.Plans = append(found.Plans, f)
	}
	return found, hookFailure
}

// lanesTo returns the lanes that could reach a peer. One on this host is offered no TCP lane but loopback.
func lanesTo(local bool, drivers []core.Driver) (lanes []sdk.Lane) {
	for _, driver := range drivers {
		for _, d := range driver.Devices {
			if reaches := d.Local == local || local && d.Kind != sdk.KindTCP; reaches && driver.Reason == "" && d.Reason == "" {
				lanes = append(lanes, sdk.Lane{
					Name: d.Name, Kind: d.Kind, Encrypted: d.Kind == sdk.KindTCP && !local,
					EagerHint: d.EagerHint, Latency: d.Latency, RoundTrip: 2 * d.Latency, Bandwidth: d.Bandwidth,
				})
			}
		}
	}
	return lanes
}

func (i info) print(out io.Writer) {
	terminal.Line(out, "Machine: %s", machineInWords(i.Machine))
	heading(out, "Lanes, with their nominal costs")
	rows := [][]string{{"LANE", "LATENCY", "BANDWIDTH", "REACHES", "ABILITIES"}}
	var unusable [][]string
	for _, driver := range i.Drivers {
		if driver.Reason != "" {
			unusable = append(unusable, []string{driver.Kind, driver.Reason})
			continue
		}
		for _, d := range driver.Devices {
			if d.Reason != "" {
				unusable = append(unusable, []string{d.Name, d.Reason})
				continue
			}
			reaches := "any host"
			if d.Local {
				reaches = "this host"
			}
			rows = append(rows,
				[]string{d.Name, d.Latency.String(), humanize.IBytes(d.Bandwidth) + "/s", reaches, strings.Join(d.Abilities, ", ")},
				[]string{"", "", "", "", deviceDetails(d)})
		}
	}
	terminal.Table(out, indent, rows)
	section(out, "Unusable", nil, unusable)
	for _, f := range i.Plans {
		where := "another host"
		if f.Local {
			where = "this host"
		}
		if heading(out, "Plan for a peer on %s", where); f.Plan == nil {
			terminal.Line(out, indent+"none: no lane leads there")
		} else {
			printPlan(out, *f.Plan, f.Policy)
		}
	}
	printSettings(out, i.Settings)
}

func deviceDetails(d core.Device) string {
	var parts []string
	if d.Speed > 0 {
		parts = append(parts, "link "+humanize.SI(float64(d.Speed), "bit/s"))
	}
	if d.NUMANode >= 0 {
		parts = append(parts, fmt.Sprint("NUMA node ", d.NUMANode))
	}
	for _, name := range slices.Sorted(maps.Keys(d.Details)) {
		parts = append(parts, name+" "+cmp.Or(d.Details[name], "none"))
	}
	return strings.Join(parts, ", ")
}
