package abi

import "strings"

// The limits on a guest's counters.
const (
	// MaxCounters is the most names that a policy may count under.
	MaxCounters = 64
	// MaxCounterName is the longest of them, in bytes.
	MaxCounterName = 64
	// OtherCounter takes what is counted under any further name.
	OtherCounter = "other"
)

// A StartAnswer says whether the guest accepts its parameters and state.
type StartAnswer struct {
	Refused bool
	Reason  string
}

// Code writes or reads a as a record.
func (a *StartAnswer) Code(c *Codec) {
	record := c.Begin()
	c.Bool(&a.Refused)
	c.String(&a.Reason)
	c.End(record)
}

// A SaveAnswer holds the bytes that a guest leaves to its successor.
type SaveAnswer struct{ State string }

// Code writes or reads a as a record.
func (a *SaveAnswer) Code(c *Codec) {
	record := c.Begin()
	c.String(&a.State)
	c.End(record)
}

// A CountersAnswer holds what a guest has counted since it was last asked.
type CountersAnswer struct{ Counts []Count }

// A Count is an amount to add to a named counter.
type Count struct {
	N    uint64
	Name string
}

// Code writes or reads a as a record.
func (a *CountersAnswer) Code(c *Codec) {
	record := c.Begin()
	if n := c.Count(len(a.Counts), 4); c.Reading() && n > 0 {
		a.Counts = make([]Count, n)
	}
	for i := range a.Counts {
		count := c.Begin()
		c.U64(&a.Counts[i].N)
		c.String(&a.Counts[i].Name)
		c.End(count)
	}
	c.End(record)
}

// AddCount adds n to a counter in totals, and keeps totals within the limits.
func AddCount(totals map[string]uint64, name string, n uint64) {
	if len(name) > MaxCounterName {
		name = strings.ToValidUTF8(name[:MaxCounterName], "")
	}
	named := len(totals)
	if _, found := totals[OtherCounter]; found {
		named--
	}
	if _, known := totals[name]; !known && named >= MaxCounters {
		name = OtherCounter
	}
	totals[name] += n
}
