package monitor

import (
	"sync"
	"time"
)

// A Frame is a sample and one rendering of it.
type Frame struct {
	Sample *Sample
	Body   []byte
}

// A Source renders each sample at most once, for all who ask. Any goroutine may call it.
type Source struct {
	monitor *Monitor
	render  func(*Sample) ([]byte, error)

	mu   sync.Mutex
	last Frame
}

// Share returns a source of m's samples as render presents them.
func (m *Monitor) Share(render func(*Sample) ([]byte, error)) *Source {
	return &Source{monitor: m, render: render}
}

// After returns a frame of a sample taken later than t.
func (s *Source) After(t time.Time) (Frame, error) {
	sample := s.monitor.After(t)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last.Sample == nil || sample.Taken.After(s.last.Sample.Taken) {
		body, err := s.render(sample)
		if err != nil {
			return Frame{}, err
		}
		s.last = Frame{Sample: sample, Body: body}
	}
	return s.last, nil
}
