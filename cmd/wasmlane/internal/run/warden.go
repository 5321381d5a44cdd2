package run

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

const wardenCommand = "run-warden"

// A warden is a process that kills the ranks' groups when the launcher has
// gone, even by SIGKILL: the kernel then closes the warden's input. A parent's
// death signal would reach only the ranks, and not what they started.
type warden struct {
	cmd    *exec.Cmd
	orders io.WriteCloser
}

func startWarden() (*warden, error) {
	self, err := os.Executable()
	w := &warden{cmd: exec.Command(self, wardenCommand)}
	w.cmd.SysProcAttr = ownGroup()
	if err == nil {
		w.orders, err = w.cmd.StdinPipe()
	}
	if err == nil {
		err = w.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the process that cleans up: %w", err)
	}
	return w, nil
}

func (w *warden) watch(pid int) { fmt.Fprintln(w.orders, pid, true) }

// forget keeps the warden from killing a later group that has the same number.
func (w *warden) forget(pid int) { fmt.Fprintln(w.orders, pid, false) }

func (w *warden) dismiss() {
	w.orders.Close()
	_ = w.cmd.Wait() // It has nothing to report.
}

// keepWatch is the warden's side.
func keepWatch(orders io.Reader) {
	groups := map[int]bool{}
	for lines := bufio.NewScanner(orders); lines.Scan(); {
		var pid int
		var watched bool
		// To kill(2), numbers below 2 mean far more than one group.
		if _, err := fmt.Sscan(lines.Text(), &pid, &watched); err == nil && pid > 1 {
			groups[pid] = watched
		}
	}
	for pid, watched := range groups {
		if watched {
			signalGroup(pid, syscall.SIGKILL)
		}
	}
}
