package sdk

import (
	"strings"

	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/internal/ambient"
)

const (
	// MaxState is the most bytes that Save may return.
	MaxState = 32 << 10
	// MaxParams is the most parameters at one load.
	MaxParams = 64
	// MaxParamBytes is the most that their names and values take together.
	MaxParamBytes = 16 << 10
)

// Start is what a policy is given when it is loaded.
type Start struct {
	Params Params
	// Previous names the outgoing policy, and State is what its Save returned.
	// That may be any policy, so look at the name before you read the state.
	Previous string
	State    []byte
}

// Code writes or reads s as an ABI record.
func (s *Start) Code(c *abi.Codec) {
	record := c.Begin()
	codeLabels(c, (*map[string]string)(&s.Params))
	c.String(&s.Previous)
	state := string(s.State)
	if c.String(&state); c.Reading() && state != "" {
		s.State = []byte(state)
	}
	c.End(record)
}

// Log writes parts, with spaces between them, as one line of the node's log.
// The host drops lines past its rate limit.
func Log(parts ...string) { ambient.Print(strings.Join(parts, " ")) }

// Count adds n to a counter that the node shows beside the policy. Names past
// the first 64 are counted as "other".
func Count(name string, n uint64) { ambient.Count(name, n) }
