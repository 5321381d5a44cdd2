// Command ledger counts its selects, hands the count on at a swap, and shows its
// parameter "tag" and the count in each reason. The parameter "flaw" and the
// peer's name make it misbehave.
package main

import (
	"errors"
	"strconv"

	"github.com/wasmlane/wasmlane/sdk"
)

var (
	tag, flaw string
	selects   int
)

func init() { sdk.Register(sdk.Policy{Name: "ledger", Start: start, Save: save, Select: choose}) }

func start(in sdk.Start) error {
	tag, flaw = in.Params.String("tag", ""), in.Params.String("flaw", "")
	selects, _ = strconv.Atoi(string(in.State))
	sdk.Log("follows", strconv.Quote(in.Previous))
	switch {
	case tag == "":
		return errors.New("it needs a tag\x1b[2J\nreally")
	case flaw == "start":
		panic("no start")
	}
	return nil
}

func save() []byte {
	if flaw == "state" || flaw == "late state" && selects > 100 {
		return make([]byte, sdk.MaxState+1)
	}
	return []byte(strconv.Itoa(selects))
}

func choose(in sdk.SelectInput) sdk.Plan {
	selects++
	sdk.Count("selects", 1)
	switch {
	case flaw == "plan":
		return sdk.Plan{}
	case in.Peer.Name == "panic":
		panic("boom")
	case in.Peer.Name == "flood":
		for range 100 {
			selects++
			sdk.Count("name\x1b"+strconv.Itoa(selects), 1)
			sdk.Log("line", strconv.Itoa(selects))
		}
	}
	return sdk.BestPlan(tag+strconv.Itoa(selects), in.Lanes)
}

func main() {}
