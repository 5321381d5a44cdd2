// Package abi holds the names, numbers and record format that a policy and its
// host agree on. docs/abi.md is the reference. Policy authors need not import it.
//
// Built policies must load in every later release, so nothing here changes its
// meaning: records gain fields at their end, and new hooks get new numbers.
package abi

// Version is the ABI that this package describes.
const Version = 1

// The guest's exports.
const (
	ExportMemory  = "memory"
	ExportVersion = "wasmlane_abi_version"
	ExportBuffer  = "wasmlane_buffer"
	ExportCall    = "wasmlane_call"
)

// MaxAnswer is the size of the largest record that a guest may return.
const MaxAnswer = 64 << 10

// A Hook is a question that the host asks.
type Hook uint32

// The hooks. Every guest answers Describe, with a Manifest. Select, Retry and
// Reconfigure decide; the later ones serve the policy itself.
const (
	Describe Hook = iota
	Select
	Retry
	Reconfigure
	Start
	Save
	Counters
	// NumHooks counts the hooks that this release knows.
	NumHooks
)

func (h Hook) String() string {
	if h >= NumHooks {
		return "unknown"
	}
	return [NumHooks]string{"describe", "select", "retry", "reconfigure", "start", "save", "counters"}[h]
}

// A Manifest is what a guest says of itself.
type Manifest struct {
	// Hooks has bit n set if the guest fills hook n.
	Hooks uint32
	Name  string
}

// Code writes or reads m as a record.
func (m *Manifest) Code(c *Codec) {
	record := c.Begin()
	c.U32(&m.Hooks)
	c.String(&m.Name)
	c.End(record)
}

// Fills reports whether the guest answers h.
func (m Manifest) Fills(h Hook) bool { return m.Hooks&(1<<h) != 0 }

// HookNames lists the filled hooks that decide something.
func (m Manifest) HookNames() []string {
	var names []string
	for h := Select; h <= Reconfigure; h++ {
		if m.Fills(h) {
			names = append(names, h.String())
		}
	}
	return names
}
