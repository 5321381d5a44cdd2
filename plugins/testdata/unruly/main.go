// Command unruly passes the trial, and then does what the peer's name or the
// failure's text asks for. Its reason counts the instance's selects.
package main

import (
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
)

var (
	selects int
	hoard   [][]byte
)

func init() {
	sdk.Register(sdk.Policy{
		Name: "unruly",
		Select: func(in sdk.SelectInput) sdk.Plan {
			selects++
			plan := sdk.Plan{Ordered: in.Lanes[len(in.Lanes)-1].Name, Reason: strconv.Itoa(selects)}
			act(in.Peer.Name, &plan)
			return plan
		},
		Reconfigure: func(in sdk.ReconfigureInput) (sdk.Plan, bool) {
			plan := sdk.Plan{Ordered: in.Lanes[0].Name}
			act(in.Peer.Name, &plan)
			return plan, plan.Ordered != in.Plan.Ordered
		},
		Retry: func(in sdk.RetryInput) sdk.RetryDecision {
			if in.Error == "nonsense" {
				return sdk.RetryDecision{Action: sdk.Retry, After: -1}
			}
			act(in.Error, nil)
			return sdk.RetryDecision{Action: sdk.OtherLane, After: time.Duration(in.Target)}
		},
	})
}

func act(what string, plan *sdk.Plan) {
	switch what {
	case "loop":
		for {
		}
	case "sleep":
		time.Sleep(time.Hour)
	case "recurse":
		recurse(0)
	case "panic":
		panic("boom\x1b[2J")
	case "exit":
		os.Exit(3)
	case "eat":
		for {
			hoard = append(hoard, make([]byte, 24<<20))
		}
	case "flood":
		os.Stdout.WriteString(strings.Repeat("chatter \x1b[2J\n", 100_000))
	case "nonsense":
		plan.Ordered = "pigeon\n"
	case "huge":
		plan.Reason = strings.Repeat("x", 100<<10)
	case "pry":
		_, err := os.ReadDir("/")
		plan.Reason = "env " + strconv.Itoa(len(os.Environ())) + ", args " + strconv.Itoa(len(os.Args)) + ", files " + strconv.FormatBool(err == nil)
	}
}

func recurse(n int) int { return recurse(n+1) + 1 }

func main() {}
