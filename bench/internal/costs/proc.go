package costs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// cpuTime sums the time that a process's threads have run. The process's own stat file counts only whole ticks.
func cpuTime(pid int) (total time.Duration, err error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid)) // The pattern is well formed.
	for _, path := range threads {
		var ran time.Duration
		text, err := os.ReadFile(path)
		if err == nil {
			_, err = fmt.Sscan(string(text), &ran)
		}
		if err != nil {
			return 0, err
		}
		total += ran
	}
	if total == 0 {
		return 0, fmt.Errorf("/proc has no scheduler statistics for process %d", pid)
	}
	return total, nil
}

// procMiB sums fields, which are in KiB, of one of a process's files.
func procMiB(pid int, file string, fields ...string) (total float64, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return 0, err
	}
	for _, field := range fields {
		var kib float64
		_, rest, _ := strings.Cut(string(text), "\n"+field+":")
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			return 0, fmt.Errorf("%s in %s: %w", field, file, err)
		}
		total += kib / 1024
	}
	return total, nil
}
