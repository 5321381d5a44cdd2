package run

import (
	"os"
	"syscall"
)

var endingSignals, otherSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}, []os.Signal{}

// Ranks share the console, which gives each of them Ctrl-C.
func ownGroup() *syscall.SysProcAttr { return nil }

func ignoreTerminalStops() {}

func groupLives(int) bool { return false }

// signalGroup can only kill, and only the rank itself.
func signalGroup(leader int, s os.Signal) {
	if s != syscall.SIGKILL {
		return
	}
	if process, err := os.FindProcess(leader); err == nil {
		_ = process.Kill() // It may have ended.
		_ = process.Release()
	}
}
