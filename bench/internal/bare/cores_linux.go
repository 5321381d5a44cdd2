package bare

import (
	"errors"
	"runtime"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// onTwoCores runs a and b at once, on the first two cores that this process may use.
func onTwoCores(a, b func()) error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	if min(allowed.Count(), runtime.GOMAXPROCS(0)) < 2 {
		return errors.New("timing a cache line needs two cores")
	}
	var sides errgroup.Group
	core := -1
	for _, side := range []func(){a, b} {
		for core++; !allowed.IsSet(core); {
			core++
		}
		var only unix.CPUSet
		only.Set(core)
		sides.Go(func() error {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			err := unix.SchedSetaffinity(0, &only)
			side() // The other side waits for it, whatever happened.
			return errors.Join(err, unix.SchedSetaffinity(0, &allowed))
		})
	}
	return sides.Wait()
}
