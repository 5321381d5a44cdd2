// Command steerable is a policy that prefers the kind of lane in its parameter
// "lane". Asked about a peer named "server", as no trial is, it also does what "act" says.
// Its reason lists the lanes of the policies that came before it.
package main

import (
	"errors"
	"os"
	"strings"

	"github.com/wasmlane/wasmlane/sdk"
)

var (
	lane, act, lineage string
	hoard              [][]byte
)

func init() {
	sdk.Register(sdk.Policy{
		Name:   "steerable",
		Start:  start,
		Save:   func() []byte { return []byte(lineage) },
		Select: choose,
		Reconfigure: func(in sdk.ReconfigureInput) (sdk.Plan, bool) {
			plan := choose(in.SelectInput)
			return plan, plan.Ordered != in.Plan.Ordered
		},
	})
}

func start(s sdk.Start) error {
	lane, act = s.Params.String("lane", sdk.KindTCP), s.Params.String("act", "")
	if lane != sdk.KindTCP && lane != sdk.KindSHM {
		return errors.New("no such lane")
	}
	lineage = strings.TrimSpace(string(s.State) + " " + lane)
	sdk.Log("started after", s.Previous)
	return nil
}

func choose(in sdk.SelectInput) sdk.Plan {
	sdk.Count("asked", 1)
	plan := sdk.Prefer(lane, in.Lanes)
	plan.Reason = lineage
	if in.Peer.Name != "server" {
		return plan
	}
	switch act {
	case "loop":
		for {
		}
	case "recurse":
		recurse(0)
	case "trap":
		panic("boom")
	case "exit":
		os.Exit(3)
	case "eat":
		for {
			hoard = append(hoard, make([]byte, 24<<20))
		}
	case "flood":
		os.Stdout.WriteString(strings.Repeat("chatter\n", 10_000))
	case "nonsense":
		plan.Ordered = "pigeon"
	case "knock":
		sdk.Log("knock")
	}
	return plan
}

func recurse(n int) int { return recurse(n+1) + 1 }

func main() {}
