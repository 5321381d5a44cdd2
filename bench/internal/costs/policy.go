package costs

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

// decisions times whole questions to the default policy: encoding, budgets, the
// guest's own garbage collection and the checks of its answer.
func decisions(l *lab) (figures []Figure, err error) {
	host := plugins.NewHost(plugins.Options{})
	l.onClear(func() { host.Close() })
	wasm, err := stock.Wasm(stock.Default)
	if err == nil {
		err = host.Load(l.ctx, wasm, "bench")
	}
	if err != nil {
		return nil, err
	}
	debug.FreeOSMemory()

	endpoint := situation.Local(situation.TCP("lo"), situation.SHM())
	tick := situation.Tick(endpoint, sdk.BestPlan("", endpoint.Lanes))
	failure := situation.Failure(sdk.TargetLane, sdk.Temporary, 3)
	for _, c := range []struct {
		hook string
		ask  func()
	}{
		{"select between two lanes", func() { host.Select(endpoint) }},
		{"retry", func() { host.Retry(0, failure) }},
		{"reconfigure", func() { host.Reconfigure(tick) }},
	} {
		means := make([]float64, 3*l.Rounds)
		for i := range means {
			means[i] = meanMicros(l.Run/2, c.ask)
		}
		figures = append(figures, Figure{"Decision in a Go guest: " + c.hook, stats.Median(means), 5, " µs",
			fmt.Sprintf("median of %d means, from %.2f to %.2f µs", len(means), slices.Min(means), slices.Max(means))})
	}
	if info := host.Info(); info.Name != stock.Default || info.Calls == 0 || info.Failures > 0 {
		return nil, fmt.Errorf("the guest did not answer every question: %+v", info)
	}
	return figures, nil
}

func meanMicros(length time.Duration, run func()) float64 {
	const batch = 100
	start, runs := time.Now(), 0
	for ; runs == 0 || time.Since(start) < length; runs += batch {
		for range batch {
			run()
		}
	}
	return 1e3 * millis(time.Since(start)) / float64(runs)
}

// swapper returns a function that loads two policies in turn, each of which the
// node has compiled, and returns the name of the one that it loaded.
func (l *lab) swapper(node *core.Node) (swap func() (string, error), err error) {
	names := []string{stock.PreferTCP, stock.PreferSHM}
	modules := make([][]byte, len(names))
	for i, name := range names {
		if modules[i], err = stock.Wasm(name); err == nil {
			err = loadPolicy(l.ctx, node, name)
		}
		if err != nil {
			return nil, err
		}
	}
	swaps := -1
	return func() (string, error) {
		swaps++
		return names[swaps%2], node.LoadPolicy(l.ctx, modules[swaps%2])
	}, nil
}

// replanning times LoadPolicy, which returns once every endpoint has its new plan.
func replanning(l *lab) ([]Figure, error) {
	p, err := l.start(stock.PreferSHM)
	if err != nil {
		return nil, err
	}
	swap, err := l.swapper(p.node)
	if err := errors.Join(err, l.crowd(p, l.Endpoints)); err != nil {
		return nil, err
	}
	times := make([]float64, 4*l.Rounds)
	for i := range times {
		start := time.Now()
		name, err := swap()
		if err != nil {
			return nil, err
		}
		times[i] = millis(time.Since(start))
		planned := slices.DeleteFunc(p.node.Endpoints(), func(ep *core.Endpoint) bool { return ep.Snapshot().PlannedBy != name })
		if len(planned) != l.Endpoints {
			return nil, fmt.Errorf("%s planned %d of %d endpoints", name, len(planned), l.Endpoints)
		}
		time.Sleep(l.Run / 5) // The endpoints finish changing lanes.
	}
	return []Figure{medianMillis(fmt.Sprintf("A swap re-plans %d endpoints", l.Endpoints), 100, times)}, nil
}

// swapMemory compares this process's resident memory, with its garbage returned,
// after a fifth of the swaps and after all. One leaked instance is over 3 MiB.
func swapMemory(l *lab) ([]Figure, error) {
	p, err := l.connect(stock.PreferSHM, "shm")
	if err != nil {
		return nil, err
	}
	swap, err := l.swapper(p.node)
	if err != nil {
		return nil, err
	}
	residentAfter := func(swaps int) (float64, error) {
		for range swaps {
			_, err := swap()
			if err == nil {
				_, err = p.ep.Call(l.ctx, pingMethod, nil)
			}
			if err != nil {
				return 0, err
			}
		}
		debug.FreeOSMemory()
		return procMiB(os.Getpid(), "status", "RssAnon")
	}
	first := l.Swaps / 5
	early, errEarly := residentAfter(first)
	late, errLate := residentAfter(l.Swaps - first)
	return []Figure{{fmt.Sprintf("Memory gained from swap %d to swap %d", first, l.Swaps), late - early, 3, " MiB",
		fmt.Sprintf("%.1f MiB resident, then %.1f", early, late)}}, errors.Join(errEarly, errLate)
}
