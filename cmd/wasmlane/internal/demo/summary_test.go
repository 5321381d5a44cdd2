package demo

import (
	"testing"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
)

func TestAnyFaultFailsTheDemo(t *testing.T) {
	for tally, passes := range map[pattern.Tally]bool{
		{Received: 10}:                true,
		{Received: 9}:                 false,
		{Received: 11}:                false,
		{Received: 10, Duplicated: 1}: false,
		{Received: 10, Reordered: 1}:  false,
		{Received: 10, Corrupted: 1}:  false,
	} {
		if err := (summary{Sent: 10, Tally: tally}).verdict(); (err == nil) != passes {
			t.Errorf("%+v of 10 sent: got %v", tally, err)
		}
	}
}
