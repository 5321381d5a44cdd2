//go:build netns

// Package netnstest gives a test a network of its own, which starts with only loopback. It needs root and iproute2.
package netnstest

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

const isolatedVariable = "TEST_ISOLATED"

// Isolate runs a test in a process with network and mount namespaces of its own, which vanish with it.
func Isolate(t *testing.T, test func(t *testing.T)) {
	if os.Getenv(isolatedVariable) == t.Name() {
		Shell(t, "ip link set lo up; echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad")
		test(t)
		return
	}
	child := exec.Command(os.Args[0], "-test.v", "-test.timeout=5m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	child.Env = append(os.Environ(), isolatedVariable+"="+t.Name())
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	output, err := child.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("in its namespaces, which need root: %v\n%s", err, output)
	}
	for line := range strings.Lines(string(output)) {
		if strings.Contains(line, "_test.go:") {
			t.Log(strings.TrimSpace(line))
		}
	}
}

// A Failer is the part of testing.TB that Shell needs.
type Failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Shell runs a script, under a wrapper command if there is one, and returns its output.
func Shell(t Failer, script string, wrapper ...string) string {
	t.Helper()
	command := append(wrapper, "sh", "-ec", script)
	output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}
