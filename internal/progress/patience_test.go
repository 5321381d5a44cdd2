package progress

import (
	"testing"
	"time"
)

func TestWhenASpinnerStopsYielding(t *testing.T) {
	const slice = 3 * time.Millisecond
	for name, c := range map[string]struct {
		activity Activity
		hogs     int
		gap      time.Duration
		stops    bool
	}{
		"a run of hogs in a conversation": {Traffic | Heard, hogRun, 0, true},
		"a shorter run":                   {Traffic | Heard, hogRun - 1, 0, false},
		"hogs now and then":               {Traffic | Heard, 10 * hogRun, 2 * hogGap, false},
		"a node that only sends":          {Traffic, 10 * hogRun, 0, false},
	} {
		var m manners
		now := time.Second
		for range c.hogs {
			m.hear(c.activity)
			m.lostCore(now+c.gap, slice)
			now += c.gap + slice
		}
		if m.shunning(now) != c.stops || m.shunning(now+longestShun) || m.mustSleep() {
			t.Errorf("after %s it stops until %v at %v", name, time.Duration(m.shunUntil.Load()), now)
		}
	}
}
