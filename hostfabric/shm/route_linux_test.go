package shm

import (
	"testing"
	"time"
)

func TestRouteFollowsTheFasterWay(t *testing.T) {
	var r route
	var now time.Duration
	for _, c := range []struct {
		cached, streamed time.Duration
		want             bool
	}{{200, 90, true}, {40, 70, false}, {100, 95, false}, {200, 90, true}} {
		agreed := 0
		for lap := range 2 * routeLaps {
			if now += c.cached; r.pastCaches {
				now += c.streamed - c.cached
			}
			if r.lapped(now); lap >= routeLaps && r.pastCaches == c.want {
				agreed++
			}
		}
		if agreed != routeLaps-timedLaps-settleLaps {
			t.Errorf("%+v: the better way had %d laps of %d", c, agreed, routeLaps)
		}
	}
}

func TestRouteIsNotMisledByOneStall(t *testing.T) {
	for stalled := range 2 * firstTrial {
		var r route
		var now time.Duration
		for lap := range routeLaps / 2 {
			if now += 40; r.pastCaches {
				now += 40
			}
			if lap == stalled {
				now += 3000
			}
			r.lapped(now)
		}
		if r.pastCaches {
			t.Errorf("a stall in lap %d led to the slower way", stalled)
		}
	}
}
