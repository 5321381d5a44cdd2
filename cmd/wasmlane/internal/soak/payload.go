package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
)

// Sizes spread evenly over the powers of two up to maxSize, and so fall on both sides of every threshold.
const (
	sizeBits = 21
	maxSize  = 1 << sizeBits
)

// An operation's identity decides the length of its payload, and every byte.
type operation struct {
	source   int
	workload workload
	number   uint64
}

func (o operation) sender() int { return o.source*int(workloadCount) + int(o.workload) }

func (o operation) size() int {
	random := rand.NewPCG(uint64(o.sender()), o.number)
	return int(random.Uint64() % (1 << (random.Uint64() % (sizeBits + 1))))
}

// fill writes the payload at the start of buffer, and returns that part.
func (o operation) fill(buffer []byte) []byte {
	payload := buffer[:o.size()]
	pattern.FillPayload(payload, o.sender(), o.number)
	return payload
}

func (o operation) check(payload []byte) error {
	if len(payload) != o.size() {
		return fmt.Errorf("%v %d has %d bytes, and should have %d", o.workload, o.number, len(payload), o.size())
	}
	if !pattern.Matches(payload, o.sender(), o.number) {
		return fmt.Errorf("%v %d, of %d bytes, is corrupted", o.workload, o.number, len(payload))
	}
	return nil
}
