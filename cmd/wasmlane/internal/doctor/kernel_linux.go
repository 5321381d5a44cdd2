package doctor

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/wasmlane/wasmlane/core"
)

func judgeKernel(locksMemory bool) []finding {
	return []finding{
		judgeLockedMemory(locksMemory),
		{"ptrace", noted, "no lane uses it, or process_vm_readv: ptrace_scope and CAP_SYS_PTRACE make no difference", ""},
	}
}

// ampleLock is enough for a node's queues and a good many registered buffers.
const ampleLock = 1 << 30

func judgeLockedMemory(needed bool) finding {
	f := finding{"locked memory", passed, humanize.IBytes(ampleLock) + " can be locked", ""}
	err := tryLock(ampleLock)
	if err == nil {
		return f
	}
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) // It fails only for a bad argument.
	f.Detail = fmt.Sprintf("the locked-memory limit is %s, and %s cannot be locked (%v)", humanize.IBytes(limit.Cur), humanize.IBytes(ampleLock), err)
	if needed {
		f.Verdict, f.Cure = warned, core.CureFor(f.Detail)
	} else {
		f.Verdict, f.Detail = noted, f.Detail+"; only verbs locks memory, and it is off"
	}
	return f
}
