//go:build unix

package run

import (
	"os"
	"os/signal"
	"syscall"
)

// Both kinds are forwarded. After an ending one, ranks have the grace period.
var (
	endingSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
	otherSignals  = []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2}
)

// ownGroup lets a rank get Ctrl-C only once. It makes no session, since Linux
// schedules each of those apart, and ranks could then not yield to each other.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// ignoreTerminalStops is inherited by the ranks, which are in the background, and would be stopped for using /dev/tty.
func ignoreTerminalStops() { signal.Ignore(syscall.SIGTTIN, syscall.SIGTTOU) }

// groupLives reports whether anything is left of a group whose leader has been waited for.
func groupLives(leader int) bool {
	_, _ = syscall.Wait4(-leader, nil, syscall.WNOHANG, nil) // As a container's first process, this one inherits the orphans.
	return syscall.Kill(-leader, 0) == nil
}

func signalGroup(leader int, s os.Signal) {
	_ = syscall.Kill(-leader, s.(syscall.Signal)) // The group may have ended.
}
