package shm

import (
	"testing"
	"time"
)

const step = 64 << 10

// A simulation writes by a route on a clock of its own.
type simulation struct {
	route
	written uint64
	now     time.Duration
	// cachedRun is what ordinary stores have written since a whole lap was streamed.
	cachedRun, streamedRun uint64
}

// A machine has a time for a step by each way. cold is that of ordinary stores to a ring that was streamed to.
type machine struct{ cached, cold, streamed time.Duration }

// run writes so many bytes, and returns the share that was streamed.
func (s *simulation) run(m machine, bytes int) float64 {
	streamed := 0
	for range bytes / step {
		if s.written >= s.next {
			s.reach(s.written, s.now)
		}
		s.written += step
		switch {
		case s.pastCaches:
			s.now += m.streamed
			streamed += step
			if s.streamedRun += step; s.streamedRun >= ringSize {
				s.cachedRun = 0
			}
			continue
		case s.cachedRun < ringSize:
			s.now += m.cold
		default:
			s.now += m.cached
		}
		s.cachedRun, s.streamedRun = s.cachedRun+step, 0
	}
	return float64(streamed) / float64(bytes)
}

var (
	near = machine{cached: 1500, cold: 7000, streamed: 2500}
	far  = machine{cached: 28_000, cold: 28_000, streamed: 2800}
)

func TestRouteFollowsTheFasterWay(t *testing.T) {
	s := simulation{route: route{next: firstTrial}}
	for _, c := range []struct {
		machine
		streams bool
	}{
		{far, true},
		{near, false},
		{machine{11_000, 11_000, 4000}, true},
		{machine{4200, 4200, 4000}, false},
		{far, true},
	} {
		s.run(c.machine, 1<<30)
		if share := s.run(c.machine, 4<<30); c.streams && share < 0.95 || !c.streams && share > 0.05 {
			t.Errorf("%+v: %.0f%% was streamed", c, 100*share)
		}
	}
}

func TestRouteSoonSeesTheCoresPart(t *testing.T) {
	s := simulation{route: route{next: firstTrial}}
	s.run(near, 1<<30)
	for moved := s.now; !s.pastCaches || s.left > 0; s.run(far, step) {
		if s.now-moved > 2*restTime {
			t.Fatal("it still takes the slower way")
		}
	}
}

func TestRouteIsNotMisledByOneStall(t *testing.T) {
	for stalled := 0; stalled < firstTrial+3*trialStretches*stretch; stalled += step {
		s := simulation{route: route{next: firstTrial}, cachedRun: ringSize}
		s.run(near, stalled+step)
		s.now += 3 * time.Millisecond
		if s.run(near, restBytes/2); s.pastCaches {
			t.Errorf("a stall after %d bytes led to the slower way", stalled)
		}
	}
}
