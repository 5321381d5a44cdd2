package costs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
	"github.com/wasmlane/wasmlane/core/group"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// The families of workload.
const (
	Load       = "load"
	Interface  = "interface"
	Collective = "collective"
)

// A Workload is one way of using the library.
type Workload struct {
	Family, Name string
	Sizes        []int
	// Trips says that it times each round trip, and otherwise it gives a rate.
	Trips bool
	// Beside names the workload that it is compared with, if any.
	Beside string
	run    func(trial) (Timing, error)
	// crew is how many peer processes it needs beyond the first.
	crew int
}

// Workloads lists them all.
var Workloads = slices.Concat(loads, callLoads(), interfaces(), collectives())

const (
	largeSize = 1 << 20
	// clockEvery is the least time between two looks at the clock in a rate.
	clockEvery = 100 * time.Microsecond
)

var smallAndLarge = []int{smallSize, largeSize}

// A Timing is one run's figures. Median and P99 are microseconds for a whole round trip.
type Timing struct {
	Median, P99, PerSecond float64
}

// A Workshop runs workloads. It keeps each lane's processes from one run to the next.
type Workshop struct {
	lab  lab
	rigs map[rigKind]*rig
}

// A rigKind keeps one workload's further peers or group from being in another's way.
type rigKind struct {
	lane    string
	crew    int
	grouped bool
}

// A rig is a pair, with what its workloads need.
type rig struct {
	pair
	keys    regionKeys
	buffers bufferSet
	// crew holds the first peer and all further ones, which share its node.
	crew  []pair
	group *group.Group
}

// NewWorkshop returns a Workshop whose processes end with ctx.
func NewWorkshop(ctx context.Context) *Workshop {
	return &Workshop{lab{ctx: ctx}, map[rigKind]*rig{}}
}

// Close ends all that has been started. The next Run starts anew.
func (w *Workshop) Close() {
	w.lab.clear()
	clear(w.rigs)
}

// Run runs a workload for d, or a load for three times that, after a warm-up of a tenth.
func (w *Workshop) Run(ctx context.Context, name, lane string, size int, d time.Duration) (timing Timing, err error) {
	i := slices.IndexFunc(Workloads, func(w Workload) bool { return w.Name == name })
	if i < 0 {
		return timing, fmt.Errorf("there is no workload %q", name)
	}
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	chosen := Workloads[i]
	if chosen.Family == Load {
		d *= 3 // A p99 needs samples, and eight processes need turns.
	}
	kind := rigKind{lane, chosen.crew, chosen.Family == Collective}
	if w.rigs[kind] == nil {
		if w.rigs[kind], err = w.lab.newRig(kind); err != nil {
			return timing, err
		}
	}
	// The workloads' context has no deadline, since what one costs is among the things measured.
	undated, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	t := trial{w.rigs[kind], undated, touched(size), d / 10}
	if _, err = chosen.run(t); err != nil {
		return timing, err
	}
	t.length = d
	timing, err = chosen.run(t)
	for _, ep := range t.node.Endpoints() {
		if !uses(ep, lane) {
			return timing, errors.Join(err, fmt.Errorf("an endpoint uses %q and not %s", ep.Snapshot().Plan.Ordered, lane))
		}
	}
	return timing, err
}

func (l *lab) newRig(kind rigKind) (r *rig, err error) {
	r = new(rig)
	if r.pair, err = l.connect(stock.Default, kind.lane, kind.lane); err != nil {
		return nil, err
	}
	for r.crew = []pair{r.pair}; len(r.crew) <= kind.crew; {
		further, err := l.startPeer(stock.Default)
		if err == nil {
			further.ep, err = l.dial(r.node, further.address, kind.lane)
		}
		if err != nil {
			return nil, err
		}
		r.crew = append(r.crew, further)
	}
	if kind.grouped {
		return r, l.formGroup(r, kind.lane)
	}
	r.keys, err = makeRegions.Call(l.ctx, r.ep, largeSize)
	return r, err
}

// touched returns memory with pages of its own. Untouched pages are all the kernel's one page of zeros.
func touched(size int) []byte { return slices.Repeat([]byte{1}, size) }

// A trial is one run of a workload.
type trial struct {
	*rig
	ctx     context.Context
	payload []byte
	length  time.Duration
}

// rate repeats an operation for the trial's length. The clock stops when finish, if any, has confirmed them all.
func (t trial) rate(operation func() error, finish func(done int) error) (Timing, error) {
	start := time.Now()
	done, err := keepUp(t.length, clockEvery, func(n int) error { return repeat(n, operation) })
	if err == nil && finish != nil {
		err = finish(done)
	}
	return perSecond(done, start), err
}

func perSecond(done int, start time.Time) Timing {
	return Timing{PerSecond: float64(done) / time.Since(start).Seconds()}
}

// keepUp has run do stretches of operations for d. They grow until they last for least, which keeps the clock out of the figure.
func keepUp(d, least time.Duration, run func(n int) error) (done int, err error) {
	for start, before, n := time.Now(), time.Duration(0), 1; before < d && err == nil; {
		err = run(n)
		now := time.Since(start)
		if done += n; now-before < least {
			n *= 2
		}
		before = now
	}
	return done, err
}

// trips times each of a run of round trips.
func (t trial) trips(trip func() error) (Timing, error) {
	samples := make([]float64, 0, 4*t.length/time.Microsecond)
	for start, before := time.Now(), time.Duration(0); before < t.length; {
		if err := trip(); err != nil {
			return Timing{}, err
		}
		now := time.Since(start)
		samples, before = append(samples, float64(now-before)/1e3), now
	}
	return Timing{Median: stats.Median(samples), P99: stats.Percentile(samples, 99)}, nil
}
