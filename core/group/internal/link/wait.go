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
	// yields cost a rank several times what a sleep would. They are counted and not
	// timed: ranks that sleep whenever one is off its core are slow to find each other again.
	yields = 512
	// courtesy is how many of them pass before this process's other goroutines get a turn.
	courtesy = 128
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
	for i, last := 1, cpu.Now(); i <= yields; i++ {
		cpu.Yield()
		now := cpu.Now()
		s.manner.crowded, last = now-last > loneYield, now
		if s.happened(e) {
			return nil
		}
		if i%courtesy == 0 {
			runtime.Gosched()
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
