package plugins

import (
	"maps"
	"time"

	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// collectEvery bounds the counts that a stopped instance takes with it.
const collectEvery = time.Second

// A tally holds what a policy has counted, in all its instances.
type tally struct {
	totals caller.Totals
	due    time.Duration // by cpu.Now
	// broken is set once the counters hook has failed. It is not asked again,
	// since each failure would cost the policy its instance.
	broken bool
}

// counters returns the totals of the policy's named counters.
func (p *policy) counters() map[string]uint64 {
	p.collect()
	return maps.Clone(p.tally.totals)
}

// collect moves the instance's counts into the totals.
func (p *policy) collect() {
	p.tally.due = cpu.Now() + collectEvery
	if p.instance == nil || p.tally.broken || !p.manifest.Fills(abi.Counters) {
		return
	}
	if err := caller.Guest(p.call).Collect(&p.tally.totals); err != nil {
		p.tally.broken = true
		p.print("its counters stand still, because its counters hook failed: " + err.Error())
	}
}
