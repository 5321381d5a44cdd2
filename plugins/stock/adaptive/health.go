package adaptive

import (
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/plugins/stock/internal/traffic"
	"github.com/wasmlane/wasmlane/sdk"
)

const (
	// leastBulk is the bytes in a tick below which a stripe's shares are down to chance.
	leastBulk = 1 << 20
	// afterglow is how long a lane's averaged round trip still shows the queue of messages that have left it.
	afterglow = 5 * time.Second
)

type state uint8

const (
	healthy state = iota
	resting
	onProbation
)

// A lane is the latest figures of a lane, and what is remembered of it. Its times
// are sums of ticks, so they run only while the endpoint has traffic.
type lane struct {
	sdk.Lane
	state state
	// age is the time in this state, and rest the length of the latest rest.
	age, rest time.Duration
	// glow is what is left of the afterglow.
	glow time.Duration
	// poorTicks, fairTicks and slowTicks count ticks in a row.
	poorTicks, fairTicks, slowTicks int
	// ceiling is what the lane carried when messages last queued on it, or zero if that is not known.
	ceiling    uint64
	ceilingAge time.Duration
}

func (l *lane) enter(s state) { l.state, l.age, l.poorTicks, l.fairTicks = s, 0, 0, 0 }

// An endpoint also remembers the lanes that are down, so that reconnecting clears no record.
type endpoint struct{ lanes []*lane }

// follow takes in the figures of the lanes that work, and returns those lanes.
func (e *endpoint) follow(figures []sdk.Lane) (present []*lane) {
	for _, f := range figures {
		i := slices.IndexFunc(e.lanes, func(l *lane) bool { return l.Name == f.Name })
		if i < 0 {
			i, e.lanes = len(e.lanes), append(e.lanes, new(lane))
		}
		e.lanes[i].Lane = f
		present = append(present, e.lanes[i])
	}
	return present
}

// judge moves each lane on by one tick.
func (s *settings) judge(lanes []*lane, in sdk.ReconfigureInput) {
	bulk := traffic.BestBulkRate(in)
	for _, l := range lanes {
		rivals := rivalsOf(l, lanes)
		slow := slices.ContainsFunc(rivals, func(r *lane) bool { return s.lags(l, r) })
		ordered := l.Name == in.Plan.Ordered
		s.measure(l, ordered, slow, in.Interval)
		if l.state == resting {
			if l.age >= l.rest && !slow {
				l.enter(onProbation)
			}
			continue
		}
		starved := traffic.Weight(in.Plan, l.Name) > 0 && bulk*in.Interval.Seconds() >= leastBulk && s.factor*float64(l.Throughput) < bulk
		better := slices.IndexFunc(rivals, func(r *lane) bool {
			return starved && r.Throughput > l.Throughput || (ordered || l.glow == 0) && s.lags(l, r) && s.hasRoom(r, l)
		})
		if better < 0 {
			l.poorTicks = 0
			if l.fairTicks++; l.state == onProbation && l.fairTicks >= s.ticks {
				l.enter(healthy)
				l.ceiling = 0
				sdk.Count("lanes-restored", 1)
			}
		} else if l.fairTicks, l.poorTicks = 0, l.poorTicks+1; l.poorTicks >= s.ticks {
			s.replace(l, rivals[better])
		}
	}
}

// rivalsOf returns the other healthy lanes of l's kind or, if there is none, the degraded ones.
func rivalsOf(l *lane, lanes []*lane) []*lane {
	others := slices.DeleteFunc(slices.Clone(lanes), func(r *lane) bool { return r == l || r.Kind != l.Kind })
	if well := slices.DeleteFunc(slices.Clone(others), func(r *lane) bool { return r.state != healthy }); len(well) > 0 {
		return well
	}
	return others
}

func (s *settings) lags(l, rival *lane) bool {
	return float64(l.RoundTrip-s.margin) > s.factor*float64(rival.RoundTrip)
}

// hasRoom reports whether rival may do far better with l's traffic. Any lane that
// is full lags behind an idle one, so without this two good lanes would take turns.
func (s *settings) hasRoom(rival, l *lane) bool {
	return rival.ceiling == 0 && rival.state == healthy || s.factor*float64(l.Throughput) < float64(rival.ceiling)
}

func (s *settings) measure(l *lane, ordered, slow bool, interval time.Duration) {
	l.age, l.ceilingAge = l.age+interval, l.ceilingAge+interval
	if l.glow = max(l.glow-interval, 0); ordered {
		l.glow = afterglow
	}
	if l.slowTicks++; !slow || !ordered {
		l.slowTicks = 0
	}
	switch {
	case l.slowTicks >= s.ticks, l.ceiling > 0 && l.Throughput > l.ceiling:
		l.ceiling, l.ceilingAge = l.Throughput, 0
	case l.ceilingAge > s.maxRest:
		l.ceiling = 0
	}
}

// replace rests l, and makes sure that a lane is left to take its traffic.
func (s *settings) replace(l, better *lane) {
	if l.state == healthy && l.age > s.maxRest {
		l.rest = 0 // Its last trouble is long past.
	}
	l.rest = min(max(2*l.rest, s.rest), s.maxRest)
	l.enter(resting)
	if better.state != healthy {
		better.enter(healthy)
	}
	sdk.Count("lanes-degraded", 1)
}
