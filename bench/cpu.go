package main

import (
	"os/exec"
	"slices"

	"github.com/prometheus/procfs"
)

// countingCPU adds to a run of a fixed count the CPU time of all that the resident started.
// That takes in the warm-up, whose messages are counted too, and the setting up of one test.
func (r *resident) countingCPU(s setting, run func(setting) (sample, error)) (sample, error) {
	if s.messages == 0 {
		return run(s)
	}
	brief := s
	brief.messages = 1
	if _, err := run(brief); err != nil { // After this, start-up is over.
		return sample{}, err
	}
	before, err := r.cpuSeconds()
	if err != nil {
		return sample{}, err
	}
	measured, err := run(s)
	if err != nil {
		return sample{}, err
	}
	after, err := r.cpuSeconds()
	measured.cpuMicros = 1e6 * (after - before) / float64(s.messages+max(1, s.messages/10))
	return measured, err
}

// cpuSeconds sums user and system time over the resident's processes and their children.
func (r *resident) cpuSeconds() (total float64, err error) {
	processes, err := procfs.AllProcs()
	for _, p := range processes {
		stat, gone := p.Stat()
		if gone == nil && slices.ContainsFunc(r.cmds, func(cmd *exec.Cmd) bool { return cmd.Process.Pid == stat.PID || cmd.Process.Pid == stat.PPID }) {
			total += stat.CPUTime()
		}
	}
	return total, err
}
