package session

import (
	"math"
	"testing"

	"github.com/wasmlane/wasmlane/protocols/wire"
)

func TestOnlySendsWithNoAnswerBetweenAreABurst(t *testing.T) {
	for _, answers := range []bool{false, true} {
		var s Session
		b := &s.tx.burst
		// Every send follows a write closely, and the helper has nothing to do.
		b.lastWrite, b.tend = math.MaxInt64, func() {}
		held := false
		for range 4 * burstRun {
			if answers {
				s.holdLocked(&wire.Traits[wire.Done], true)
				b.holding = false // as the pump leaves it
			}
			held = s.holdLocked(&wire.Traits[wire.TagOffer], false) || held
		}
		if held == answers {
			t.Errorf("with answers between: %v; held back: %v", answers, held)
		}
	}
}
