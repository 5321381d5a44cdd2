package plugins

import (
	"maps"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// A hook keeps failing once it has failed failingCount of its last failingWindow questions.
const (
	failingCount  = 5
	failingWindow = 20
)

// A seat is a policy with a lock of its own, so that a slow one delays only its own answers.
type seat struct {
	*policy
	// retired is set before the instance is stopped. A retired policy is asked no more.
	retired atomic.Bool
	// failing holds the failure that showed a hook to keep failing.
	failing atomic.Pointer[error]
	// output is what the policy had counted and logged when last seen idle.
	output atomic.Pointer[output]

	mu sync.Mutex
	// recent has a bit for each of a hook's latest questions, set if it failed.
	recent    [abi.NumHooks]uint32
	lastError [abi.NumHooks]error
}

type output struct {
	counters map[string]uint64
	logs     []string
}

func nativeSeat() *seat { return &seat{policy: nativePolicy()} }

func (s *seat) native() bool { return s.module == nil }

// consult is policy.ask for any goroutine.
func (s *seat) consult(hook abi.Hook, question func(caller.Guest) error) (answered bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired.Load() {
		return false, nil
	}
	answered, err = s.ask(hook, question)
	s.recent[hook] = s.recent[hook] << 1 & (1<<failingWindow - 1)
	if answered {
		return true, nil
	}
	if s.recent[hook] |= 1; err != nil {
		s.lastError[hook] = err
	}
	if cause := s.lastError[hook]; bits.OnesCount32(s.recent[hook]) >= failingCount {
		s.failing.CompareAndSwap(nil, &cause)
	}
	return false, err
}

// good reports whether the policy is one to come back to.
func (s *seat) good() bool {
	return !s.native() && s.failing.Load() == nil && s.failures.Load()*100 <= s.calls.Load()
}

func (s *seat) sameAs(other *seat) bool {
	return s.module == other.module && maps.Equal(s.info.Params, other.info.Params)
}

// state returns what the policy hands to its successor.
func (s *seat) state() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.native() || s.retired.Load() {
		return nil
	}
	return s.save()
}

// latestOutput does not wait for a hook that is running.
func (s *seat) latestOutput() output {
	if !s.native() && s.mu.TryLock() {
		if !s.retired.Load() {
			s.output.Store(&output{s.counters(), s.logs()})
		}
		s.mu.Unlock()
	}
	if latest := s.output.Load(); latest != nil {
		return *latest
	}
	return output{}
}

// retire waits for the hook that is running, and frees the instance.
func (s *seat) retire() {
	s.retired.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
}
