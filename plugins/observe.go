package plugins

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/plugins/recording"
)

// maxRecorders bounds the memory that recordings take.
const maxRecorders = 2

// observed reports whether a shadow or a recording wants to hear of decisions.
func (h *Host) observed() bool { return h.lineup.Load().shadow != nil || h.recorders.any.Load() }

func (h *Host) observe(question recording.Question, answer recording.Answer, by string) {
	d := &recording.Decision{Time: time.Now(), By: by, Question: question, Answer: answer}
	if s := h.lineup.Load().shadow; s != nil {
		s.offer(d)
	}
	h.recorders.mu.Lock()
	defer h.recorders.mu.Unlock()
	for _, r := range h.recorders.list {
		r.addLocked(d)
	}
}

type recorders struct {
	// any says, without the lock, that list is not empty.
	any  atomic.Bool
	mu   sync.Mutex
	list []*recorder
}

type recorder struct {
	file *recording.Writer
	full context.CancelFunc
}

func (r *recorder) addLocked(d *recording.Decision) {
	if !r.file.Add(d) {
		r.full()
	}
}

// Record writes the standing decisions to file, and then each new one, until
// ctx ends, the file is full or the host closes.
func (h *Host) Record(ctx context.Context, file *recording.Writer, standing iter.Seq[*recording.Decision]) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(h.open, stop)()
	all, r := &h.recorders, &recorder{file, stop}
	for d := range standing {
		r.addLocked(d) // It is not shared yet.
	}

	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.list) >= maxRecorders {
		return errors.New("two recordings are under way already; wait for one to end")
	}
	all.list = append(all.list, r)
	all.any.Store(true)
	all.mu.Unlock()

	<-ctx.Done()

	all.mu.Lock()
	all.list = slices.DeleteFunc(all.list, func(other *recorder) bool { return other == r })
	all.any.Store(len(all.list) > 0)
	return nil
}
