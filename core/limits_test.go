package core

import (
	"math"
	"testing"
)

// Whoever wants no limit writes math.MaxInt.
func TestTheLargestLimitsLimitNothing(t *testing.T) {
	t.Parallel()
	const most = math.MaxInt
	for _, limits := range []Limits{{MaxMessage: most}, {most, most, most, most, most, most, most, most, most, most}} {
		p := connect(t, Config{Limits: limits}, Config{Limits: limits})
		streamPair(t, p)
		wantUnharmed(t, p)
		wantTraffic(t, p.out, p.server)
	}
}
