package plugins

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// The guests of one host may log logLines lines in each logPeriod.
const (
	logLines  = 20
	logPeriod = 10 * time.Second
)

// A guestLog passes what guests print to the host's logger. The limit is the
// host's, so that a guest gains nothing by being made anew.
type guestLog struct {
	logger *slog.Logger

	mu        sync.Mutex
	periodEnd time.Time
	lines     int
}

func newGuestLog(logger *slog.Logger) *guestLog {
	return &guestLog{logger: cmp.Or(logger, slog.Default())}
}

func (l *guestLog) print(policy, line string) {
	switch n := l.count(); {
	case n <= logLines:
		l.logger.Info("policy output", "policy", policy, "text", line)
	case n == logLines+1:
		l.logger.Warn("policy prints too much; dropping its output for now", "policy", policy, "limit", logLines, "per", logPeriod)
	}
}

// count returns a new line's number within the period.
func (l *guestLog) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); now.After(l.periodEnd) {
		l.periodEnd, l.lines = now.Add(logPeriod), 0
	}
	l.lines++
	return l.lines
}

// recentLines keeps the last logLines lines of one policy, logged or dropped.
type recentLines struct {
	mu    sync.Mutex
	lines []string
}

func (r *recentLines) add(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.lines) == logLines {
		r.lines = slices.Delete(r.lines, 0, 1)
	}
	r.lines = append(r.lines, line)
}

func (r *recentLines) list() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lines)
}
