//go:build unix

package run

import (
	"os"
	"syscall"
)

// Both kinds are forwarded. After an ending one, ranks have the grace period.
var (
	endingSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
	otherSignals  = []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2}
)

// ownGroup makes a session too, so that a rank gets Ctrl-C only once, and cannot be stopped for touching the terminal.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func signalGroup(leader int, s os.Signal) {
	_ = syscall.Kill(-leader, s.(syscall.Signal)) // The group may have ended.
}
