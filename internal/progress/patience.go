package progress

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
)

// Spinning longer than maxSpin saves little beside the cost of a sleep.
const (
	maxSpin   = 128 * time.Microsecond
	maxLinger = 16 * time.Microsecond
	maxCuts   = 6  // halvings of the longest spin
	tryEvery  = 16 // failed spins between full-length tries
)

// patience is how long a spin may last. It shrinks where spinning does not
// pay: with sparse traffic, or when the peer needs this core.
type patience struct {
	longest  time.Duration
	failures atomic.Uint32
}

func (p *patience) limit() time.Duration {
	failures := p.failures.Load()
	// Two impatient peers are always asleep when the other answers. An
	// occasional long spin lets them find each other again.
	if failures%tryEvery == 0 {
		return p.longest
	}
	return p.longest >> min(failures, maxCuts)
}

func (p *patience) paid() {
	if p.failures.Load() != 0 {
		p.failures.Store(0)
	}
}

func (p *patience) wasted() { p.failures.Add(1) }

const (
	// After yieldAfter any spinner suspects that its peer needs the core.
	yieldAfter = 12 * time.Microsecond
	// A yield that takes longer than takenUp has let another thread run.
	takenUp = 2 * time.Microsecond
	// One that takes longer than hogged has lost the core to a busy thread. Yielding
	// then pauses for shunFactor times as long.
	hogged      = 300 * time.Microsecond
	shunFactor  = 32
	longestShun = time.Second
	// Spinners with a core of their own pause it only once they have lost a whole timeSlice hogRun
	// times, each within hogGap of the last. A collection, or a peer on the wrong core, is over sooner.
	timeSlice = time.Millisecond
	hogRun    = 4
	hogGap    = 10 * time.Millisecond
	// Lingering waits are short, so they count their passes together.
	socketsEveryLinger = 32
)

// manners is when a spinner gives way.
type manners struct {
	// lingers says that the spinner has no core of its own.
	lingers bool
	// crowded says that the last yield was taken up, perhaps by the peer.
	crowded atomic.Bool
	// heard says that data has come since the last hog.
	heard  atomic.Bool
	yields atomic.Uint32
	// The run of hogs goes on if another comes before wary.
	shunUntil, wary atomic.Int64
	hogs            atomic.Int64
}

// eager reports whether to give way at every idle pass.
func (m *manners) eager() bool { return m.lingers || m.crowded.Load() }

// shunning reports whether not to yield. A sleeper gets its core back when it is
// woken, but one who yields to a busy thread only when that has had its time slice.
func (m *manners) shunning(now time.Duration) bool { return now < time.Duration(m.shunUntil.Load()) }

// mustSleep reports whether a waiter can neither spin nor yield.
func (m *manners) mustSleep() bool { return m.lingers && m.shunning(cpu.Now()) }

func (m *manners) hear(activity Activity) {
	if activity&Heard != 0 && !m.heard.Load() {
		m.heard.Store(true)
	}
}

// lostCore takes a yield that has lasted long.
func (m *manners) lostCore(at, took time.Duration) {
	// A node that only sends waits for a peer that is behind, which is as likely as any to be the hog.
	if !m.lingers && !m.heard.Swap(false) {
		return
	}
	if at > time.Duration(m.wary.Load()) {
		m.hogs.Store(0)
	}
	until := at + took
	if m.lingers || m.hogs.Add(1) >= hogRun {
		until = at + min(shunFactor*took, longestShun)
		m.shunUntil.Store(int64(until))
	}
	m.wary.Store(int64(until + hogGap))
}

func (e *Engine) giveWay() {
	before := cpu.Now()
	if !e.lingers && e.shunning(before) {
		e.noteCrowd(false)
		return
	}
	if e.lingers {
		if runtime.Gosched(); e.yields.Add(1)%socketsEveryLinger == 0 {
			e.checkSockets()
		}
	}
	cpu.Yield()
	took := cpu.Now() - before
	if took > timeSlice || took > hogged && e.lingers {
		e.lostCore(before, took)
	}
	e.noteCrowd(took > takenUp && took <= hogged)
}

func (m *manners) noteCrowd(crowded bool) {
	if crowded != m.crowded.Load() {
		m.crowded.Store(crowded)
	}
}
