package caller

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
)

// Start gives a new instance of the guest that m describes its parameters and
// state. Parameters that nothing would read are an error.
func (g Guest) Start(m abi.Manifest, in sdk.Start) error {
	if err := checkParams(in.Params); err != nil {
		return err
	}
	if !m.Fills(abi.Start) {
		if len(in.Params) > 0 {
			return fmt.Errorf("it takes no parameters but was given %.64q; leave them out, or read them in a Start hook", slices.Sorted(maps.Keys(in.Params)))
		}
		return nil
	}
	var answer abi.StartAnswer
	if err := g.ask(abi.Start, in.Code, answer.Code); err != nil {
		return fmt.Errorf("its start hook failed: %w", err)
	}
	if answer.Refused {
		reason := strings.ReplaceAll(answer.Reason, "\n", "; ") // As errors.Join parts them.
		return fmt.Errorf("its start hook says: %s", printable(reason[:min(len(reason), sdk.MaxReason)]))
	}
	return nil
}

func checkParams(params sdk.Params) error {
	size := 0
	for name, value := range params {
		size += len(name) + len(value)
	}
	if len(params) > sdk.MaxParams || size > sdk.MaxParamBytes {
		return fmt.Errorf("%d parameters of %d bytes in all, but the limits are %d and %d", len(params), size, sdk.MaxParams, sdk.MaxParamBytes)
	}
	return nil
}

// Save asks for the state that the guest leaves to its successor.
func (g Guest) Save() ([]byte, error) {
	var answer abi.SaveAnswer
	if err := g.ask(abi.Save, emptyRecord, answer.Code); err != nil || answer.State == "" {
		return nil, err
	}
	if len(answer.State) > sdk.MaxState {
		return nil, fmt.Errorf("bad answer: %d bytes of state, but the limit is %d", len(answer.State), sdk.MaxState)
	}
	return []byte(answer.State), nil
}

// Totals are a policy's counters by name. The names are printable.
type Totals map[string]uint64

// Collect adds to totals what the guest has counted since it was last asked.
func (g Guest) Collect(totals *Totals) error {
	var answer abi.CountersAnswer
	if err := g.ask(abi.Counters, emptyRecord, answer.Code); err != nil {
		return err
	}
	for _, count := range answer.Counts {
		if *totals == nil {
			*totals = Totals{}
		}
		abi.AddCount(*totals, printable(count.Name), count.N)
	}
	return nil
}

func emptyRecord(c *abi.Codec) { c.End(c.Begin()) }

// printable makes a guest's text harmless in a log or terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
