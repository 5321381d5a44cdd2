package sdk

import (
	"maps"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/sdk/abi"
)

// These functions are the ABI's record layouts, for guest and host alike. Add a
// field only at a record's end, with zero as its old meaning, and to docs/abi.md.

// emptyRecord is the least that a record takes: its size.
const emptyRecord = 4

// Code writes or reads in as an ABI record.
func (in *SelectInput) Code(c *abi.Codec) {
	record := c.Begin()
	c.U64(&in.Endpoint)
	for i := range codeLength(c, &in.Lanes, emptyRecord) {
		in.Lanes[i].code(c)
	}
	in.Peer.code(c)
	codeLabels(c, &in.Labels)
	c.End(record)
}

func (l *Lane) code(c *abi.Codec) {
	record := c.Begin()
	// One call for all six, as calls are dear in a guest and lanes are many.
	w := [...]uint64{l.EagerHint, uint64(l.Latency), uint64(l.RoundTrip), l.Bandwidth, l.Throughput, l.Failures}
	if c.U64s(w[:]); c.Reading() {
		l.EagerHint, l.Latency, l.RoundTrip = w[0], time.Duration(w[1]), time.Duration(w[2])
		l.Bandwidth, l.Throughput, l.Failures = w[3], w[4], w[5]
	}
	c.Bool(&l.Encrypted)
	c.String(&l.Name)
	c.String(&l.Kind)
	// Most lanes have none, and their records end here.
	if c.More() || l.HasNUMANode || l.NUMANode != 0 {
		c.Bool(&l.HasNUMANode)
		c.U32(&l.NUMANode)
	}
	c.End(record)
}

func (p *Peer) code(c *abi.Codec) {
	record := c.Begin()
	c.Bool(&p.Local)
	c.String(&p.Name)
	c.String(&p.Address)
	codeLabels(c, &p.Labels)
	c.End(record)
}

// Code writes or reads p as an ABI record.
func (p *Plan) Code(c *abi.Codec) {
	record := c.Begin()
	c.String(&p.Ordered)
	c.String(&p.Reason)
	for i := range codeLength(c, &p.Rules, emptyRecord) {
		p.Rules[i].code(c)
	}
	c.End(record)
}

func (r *Rule) code(c *abi.Codec) {
	record := c.Begin()
	c.U64(&r.UpTo)
	c.U8((*uint8)(&r.Op))
	c.U8((*uint8)(&r.Protocol))
	for i := range codeLength(c, &r.Bulk, emptyRecord) {
		r.Bulk[i].code(c)
	}
	c.End(record)
}

func (s *Share) code(c *abi.Codec) {
	record := c.Begin()
	c.U32(&s.Weight)
	c.String(&s.Lane)
	c.End(record)
}

// Code writes or reads in as an ABI record.
func (in *ReconfigureInput) Code(c *abi.Codec) {
	record := c.Begin()
	c.I64((*int64)(&in.PlanAge))
	c.I64((*int64)(&in.Interval))
	c.U64s(in.Sizes[:])
	in.SelectInput.Code(c)
	in.Plan.Code(c)
	c.End(record)
}

// A ReconfigureAnswer holds the two results of the reconfigure hook.
type ReconfigureAnswer struct {
	Changed bool
	Plan    Plan
}

// Code writes or reads a as an ABI record.
func (a *ReconfigureAnswer) Code(c *abi.Codec) {
	record := c.Begin()
	c.Bool(&a.Changed)
	a.Plan.Code(c)
	c.End(record)
}

// Code writes or reads in as an ABI record.
func (in *RetryInput) Code(c *abi.Codec) {
	record := c.Begin()
	c.I64((*int64)(&in.Elapsed))
	c.I64((*int64)(&in.Remaining))
	c.U32(&in.Attempt)
	c.U32(&in.OtherLanes)
	c.U8((*uint8)(&in.Target))
	c.U8((*uint8)(&in.Class))
	c.String(&in.Error)
	c.String(&in.Address)
	c.String(&in.Lane)
	for i := range codeLength(c, &in.History, 1) {
		c.U8((*uint8)(&in.History[i]))
	}
	c.End(record)
}

// Code writes or reads d as an ABI record.
func (d *RetryDecision) Code(c *abi.Codec) {
	record := c.Begin()
	c.I64((*int64)(&d.After))
	c.U8((*uint8)(&d.Action))
	c.End(record)
}

// codeLength codes and returns a list's length, and makes room for a reader's items.
func codeLength[T any](c *abi.Codec, list *[]T, itemSize int) int {
	n := c.Count(len(*list), itemSize)
	if n > len(*list) {
		*list = make([]T, n)
	}
	return n
}

func codeLabels(c *abi.Codec, labels *map[string]string) {
	n := c.Count(len(*labels), emptyRecord)
	if n == 0 {
		return
	}
	if !c.Reading() {
		// Sorted, so that equal inputs are equal bytes.
		for _, key := range slices.Sorted(maps.Keys(*labels)) {
			codeLabel(c, key, (*labels)[key])
		}
		return
	}
	*labels = make(map[string]string, n)
	for range n {
		key, value := codeLabel(c, "", "")
		(*labels)[key] = value
	}
}

func codeLabel(c *abi.Codec, key, value string) (string, string) {
	record := c.Begin()
	c.String(&key)
	c.String(&value)
	c.End(record)
	return key, value
}
