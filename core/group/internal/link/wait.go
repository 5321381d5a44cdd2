package link

import (
	"runtime"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
)

const (
	// spins last a few microseconds.
	spins = 200
	// A yield that takes longer than loneYield has let another thread run.
	loneYield = 2 * time.Microsecond
	// A rank yields for up to patience, which is several times the cost of a sleep.
	patience = 500 * time.Microsecond
	// courtesy is how often it also yields to this process's goroutines.
	courtesy = 100 * time.Microsecond
)

// A Manner is what one goroutine's waits have learnt. The zero value is ready.
type Manner struct {
	// crowded says that other threads want this core, so that spinning would only hold them up.
	crowded bool
}

// await spins, then offers its core to others, and then sleeps.
func (s *Shared) await(e event) error {
	for i := 0; i < spins && !s.manner.crowded; i++ {
		if cpu.Pause(); s.happened(e) {
			return nil
		}
	}
	start := cpu.Now()
	// The count ends the loop where the clock stands still.
	for last, polite, i := start, start, 0; last-start < patience && i < int(patience/100); i++ {
		cpu.Yield()
		now := cpu.Now()
		s.manner.crowded, last = now-last > loneYield, now
		if s.happened(e) {
			return nil
		}
		if now-polite > courtesy {
			runtime.Gosched()
			polite = now
		}
	}
	return s.sleep(e)
}

// sleep loses no wake-up: it sets asleep and then looks, while the peer acts and
// then looks at asleep. A byte that comes too late only causes another look.
func (s *Shared) sleep(e event) (err error) {
	defer s.mine.asleep.Store(0)
	for {
		s.mine.asleep.Store(e)
		// The peer may have done its part and left.
		if s.happened(e) {
			return nil
		}
		if err != nil {
			return err
		}
		_, err = s.conn.Read(s.bell[:])
	}
}

func (s *Shared) wake(e event) {
	if s.theirs.asleep.Load() == e && s.theirs.asleep.CompareAndSwap(e, 0) {
		_, _ = s.conn.Write(s.bell[:]) // The next wait finds that the stream has failed.
	}
}
