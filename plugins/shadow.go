package plugins

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/plugins/recording"
)

const (
	// shadowQueue holds a question about every endpoint that a node takes by default.
	shadowQueue = 16384
	// keptDifferences is how many of its latest differences a shadow shows.
	keptDifferences = 16
)

// A shadow asks a candidate on a goroutine of its own, after the live policy has
// answered. So nothing that the candidate does can delay an answer.
type shadow struct {
	queue   chan *recording.Decision
	missed  atomic.Uint64
	stopped chan struct{}
	running sync.WaitGroup

	mu         sync.Mutex
	comparison Comparison
}

func startShadow(candidate *seat) *shadow {
	s := &shadow{queue: make(chan *recording.Decision, shadowQueue), stopped: make(chan struct{})}
	s.running.Go(func() {
		for {
			select {
			case d := <-s.queue:
				s.count(compare(candidate, d))
			case <-s.stopped:
				return
			}
		}
	})
	return s
}

// Rehearse gives the shadow, if there is one, decisions that were made before it came.
func (h *Host) Rehearse(standing iter.Seq[*recording.Decision]) {
	if s := h.lineup.Load().shadow; s != nil {
		for d := range standing {
			s.offer(d)
		}
	}
}

func (s *shadow) offer(d *recording.Decision) {
	select {
	case s.queue <- d:
	default:
		s.missed.Add(1)
	}
}

func (s *shadow) count(difference *Difference) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &s.comparison
	if c.count(difference); difference != nil {
		c.Differences = append(c.Differences[max(len(c.Differences)-keptDifferences+1, 0):], *difference)
	}
}

func (s *shadow) result() *Comparison {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.comparison
	c.Missed, c.Differences = s.missed.Load(), slices.Clone(c.Differences)
	return &c
}

func (s *shadow) stop() {
	close(s.stopped)
	s.running.Wait()
}
