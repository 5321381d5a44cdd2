package core

import (
	"io/fs"
	"math"
	"os"
	slashed "path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Machine is the processor time that a node's process may use.
type Machine struct {
	CPUs       int `json:"cpus"`
	GOMAXPROCS int `json:"gomaxprocs"`
	// CPUQuota is what the process's cgroup allowed when it was first asked, in cores. Zero means no quota.
	CPUQuota float64 `json:"cpu_quota"`
	// Spinners is Config.Spinners, cut down to fit the rest.
	Spinners int `json:"spinners"`
}

func (n *Node) describeMachine() Machine {
	return Machine{CPUs: runtime.NumCPU(), GOMAXPROCS: runtime.GOMAXPROCS(0), CPUQuota: cpuQuota(), Spinners: n.config.Spinners}
}

// withinQuota keeps spinning from using up a CPU quota. GOMAXPROCS follows the quota
// too, but never goes below 2, so by it alone a process with half a core would spin.
func withinQuota(spinners int, quota float64) int {
	if quota == 0 {
		return spinners
	}
	return min(spinners, int(math.Ceil(quota))-1)
}

var cpuQuota = sync.OnceValue(func() float64 { return readCPUQuota(os.DirFS("/")) })

// readCPUQuota returns the least quota of the process's cgroup and those above it.
// In a container only the topmost of them may be there to read.
func readCPUQuota(root fs.FS) (cores float64) {
	read := func(name ...string) string {
		text, _ := fs.ReadFile(root, slashed.Join(name...)) // A file that is absent sets no quota.
		return string(text)
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), "cpu") {
			continue
		}
		for group, last := slashed.Clean("/"+fields[2]), ""; group != last; group, last = slashed.Dir(group), group {
			limit := read("sys/fs/cgroup", group, "cpu.max")
			if fields[1] != "" {
				limit = read("sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us") + " " + read("sys/fs/cgroup/cpu", group, "cpu.cfs_period_us")
			}
			if share := quotient(limit); share > 0 && (cores == 0 || share < cores) {
				cores = share
			}
		}
	}
	return cores
}

// quotient divides the first of two numbers by the second. For anything else it returns zero.
func quotient(text string) float64 {
	words := strings.Fields(text)
	if len(words) != 2 {
		return 0
	}
	quota, _ := strconv.Atoi(words[0])
	period, _ := strconv.Atoi(words[1])
	if period <= 0 {
		return 0
	}
	return float64(quota) / float64(period)
}
