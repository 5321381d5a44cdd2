package perf

import "github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"

// A sink counts the messages of all senders, which bear stamps under --verify.
type sink struct {
	pattern.Checker
	size   int
	verify bool
}

func (s spec) newSink() *sink {
	return &sink{Checker: *pattern.NewChecker(s.Senders), size: s.Size, verify: s.Verify}
}

// take counts one message, and checks as much as was asked for.
func (s *sink) take(header, payload []byte) {
	if s.verify {
		s.Check(header, payload)
		return
	}
	s.count(len(payload))
}

// count is take without --verify. It is small enough to be inlined.
func (s *sink) count(size int) {
	s.Received++
	if size != s.size {
		s.Corrupted++
	}
}

// A counter counts one sender's payloads, which bear no stamps. Each one's bytes
// follow from its place in the order, so one that is out of place counts as corrupted.
type counter struct {
	pattern.Tally
	size, sender int
	verify       bool
}

func (s spec) newCounter(sender int) *counter {
	return &counter{size: s.Size, sender: sender, verify: s.Verify}
}

func (c *counter) take(payload []byte) {
	if len(payload) != c.size || c.verify && !pattern.Matches(payload, c.sender, c.Received) {
		c.Corrupted++
	}
	c.Received++
}
