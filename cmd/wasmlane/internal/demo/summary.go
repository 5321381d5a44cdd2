package demo

import (
	"fmt"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
)

// A summary holds the demo's counts. The JSON names are a stable interface.
type summary struct {
	Sent uint64 `json:"sent"`
	pattern.Tally
	Lost        uint64 `json:"lost"`
	Swaps       uint64 `json:"swaps"`
	LaneChanges uint64 `json:"lane_changes"`
}

// verdict is nil only if each message arrived once, intact and in its sender's order.
func (s summary) verdict() error {
	if s.Faults(s.Sent) > 0 {
		return fmt.Errorf("of %d messages sent, %d arrived: %s", s.Sent, s.Received, s.faultText())
	}
	return nil
}

func (s summary) faultText() string {
	return fmt.Sprintf("%d lost, %d duplicated, %d reordered, %d corrupted", s.Lost, s.Duplicated, s.Reordered, s.Corrupted)
}
