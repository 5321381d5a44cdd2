package doctor

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLowLockedMemoryLimitIsFound(t *testing.T) {
	// Capabilities belong to a thread. This one ends with the test, since it stays locked.
	runtime.LockOSThread()
	var none [2]unix.CapUserData
	err := errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: 64 << 10, Max: 64 << 10}),
	)
	if err = errors.Join(err, tryLock(4096)); err != nil {
		t.Fatal(err)
	}
	if f := judgeLockedMemory(true); f.Verdict != warned || !strings.Contains(f.Detail, "64 KiB") || !strings.Contains(f.Cure, "ulimit -l") {
		t.Errorf("with verbs: %+v", f)
	}
	if f := judgeLockedMemory(false); f.Verdict != noted || f.Cure != "" {
		t.Errorf("without verbs: %+v", f)
	}
}
