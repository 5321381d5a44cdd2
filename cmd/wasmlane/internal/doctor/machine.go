package doctor

import (
	"fmt"
	"math"
	"slices"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/sdk"
)

func (e *examination) checkMachine(m core.Machine) {
	e.findings = append(e.findings, judgeCPU("cpu", m))
	// Only a NIC that reaches memory by itself needs that memory locked.
	needed := slices.ContainsFunc(e.allowed, func(kind string) bool { return kind != sdk.KindSHM && kind != sdk.KindTCP })
	e.findings = append(e.findings, judgeKernel(needed)...)
}

func judgeCPU(check string, m core.Machine) finding {
	const slower = ", so waiting calls sleep instead of spinning, and small messages take longer"
	switch quota := fmt.Sprintf("the CPU quota is %.3g", m.CPUQuota); {
	case m.CPUQuota > 0 && m.CPUQuota <= 1:
		return finding{check, warned, quota + slower, "For the lowest latency give the container 2 CPUs or more: --cpus for Docker, limits.cpu for Kubernetes."}
	case m.CPUs == 1:
		return finding{check, warned, "the process may run on only one CPU" + slower, "For the lowest latency give it two: see taskset, its cpuset, or the launcher's binding."}
	case m.GOMAXPROCS == 1:
		return finding{check, warned, "GOMAXPROCS is 1" + slower, "Unset GOMAXPROCS."}
	case m.CPUQuota > 0 && float64(m.GOMAXPROCS) > math.Ceil(m.CPUQuota):
		return finding{check, warned, fmt.Sprintf("%s but GOMAXPROCS is %d, so a busy process is paused now and then", quota, m.GOMAXPROCS), "Unset GOMAXPROCS: Go then follows the quota."}
	case m.Spinners == 0:
		return finding{check, noted, "the settings allow no spinner" + slower, ""}
	case m.CPUQuota > 0:
		return finding{check, passed, fmt.Sprintf("%s, of which %d may spin", quota, m.Spinners), ""}
	}
	return finding{check, passed, fmt.Sprintf("%d CPUs and no quota; %d may spin", m.CPUs, m.Spinners), ""}
}
