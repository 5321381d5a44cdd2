package pattern

import "slices"

// maxGaps bounds what a faulty sender can make a Checker hold. A message from a
// forgotten gap counts as duplicated instead of reordered: a fault either way.
const maxGaps = 256

// A Tally counts what a receiver has seen.
type Tally struct {
	// Received counts every arrival, the faulty ones too.
	Received uint64 `json:"received"`
	// Duplicated counts further copies of a message.
	Duplicated uint64 `json:"duplicated"`
	// Reordered counts messages that came after a later one of the same sender.
	Reordered uint64 `json:"reordered"`
	// Corrupted counts messages with a wrong length or byte.
	Corrupted uint64 `json:"corrupted"`
}

// Add counts what another receiver has seen.
func (t *Tally) Add(other Tally) {
	t.Received += other.Received
	t.Duplicated += other.Duplicated
	t.Reordered += other.Reordered
	t.Corrupted += other.Corrupted
}

// Lost is how many of the messages sent have not arrived.
func (t Tally) Lost(sent uint64) uint64 { return sent - min(sent, t.Received-t.Duplicated) }

// Faults is everything that went wrong, once all that was sent should have arrived.
func (t Tally) Faults(sent uint64) uint64 {
	distinct := t.Received - t.Duplicated
	unasked := distinct - min(distinct, sent)
	return t.Lost(sent) + unasked + t.Duplicated + t.Reordered + t.Corrupted
}

// A Checker tallies the messages of one endpoint. One goroutine uses it at a time.
type Checker struct {
	Tally
	senders []sequence
}

// sequence records which of one sender's messages have come: all below next, but for the gaps.
type sequence struct {
	next uint64
	gaps []gap
}

// A gap holds the numbers from first up to, and not including, end.
type gap struct{ first, end uint64 }

// NewChecker returns a Checker for senders numbered from 0.
func NewChecker(senders int) *Checker {
	return &Checker{senders: make([]sequence, senders)}
}

// Check counts one arrival.
func (c *Checker) Check(header, payload []byte) {
	c.Received++
	sender, seq, intact := read(header, payload)
	if !intact || sender >= uint32(len(c.senders)) {
		c.Corrupted++
		return
	}
	switch s := &c.senders[sender]; {
	case seq >= s.next:
		s.remember(gap{s.next, seq})
		s.next = seq + 1
	case s.fill(seq):
		c.Reordered++
	default:
		c.Duplicated++
	}
}

func (s *sequence) remember(g gap) {
	if g.first < g.end && len(s.gaps) < maxGaps {
		s.gaps = append(s.gaps, g)
	}
}

// fill takes seq out of its gap, and reports whether it was in one.
func (s *sequence) fill(seq uint64) bool {
	i := slices.IndexFunc(s.gaps, func(g gap) bool { return g.first <= seq && seq < g.end })
	if i < 0 {
		return false
	}
	g := s.gaps[i]
	s.gaps = slices.Delete(s.gaps, i, i+1)
	s.remember(gap{g.first, seq})
	s.remember(gap{seq + 1, g.end})
	return true
}
