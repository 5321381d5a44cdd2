// Package errlog keeps failures from being either silent or a flood. The first
// of a kind is logged at once, its repeats as one counted line now and then, and
// its end once. The same grouped records feed snapshots.
package errlog

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

const (
	maxRecords = 256
	// Repeats are summed up after firstSummary, and then ever more seldom.
	firstSummary = 5 * time.Second
	lastSummary  = 5 * time.Minute
	// At most burstLines are logged at once, and one more for each lineEvery.
	burstLines = 32
	lineEvery  = 250 * time.Millisecond
)

// A Subject is what failed.
type Subject struct{ Op, Peer, Lane string }

// A Record groups the repeats of one failure.
type Record struct {
	Subject
	Class, Text string
	Count       uint64
	First, Last time.Time
	// Recovered says that the subject has worked since Last.
	Recovered bool
	// Decision is the latest from Decide.
	Decision string
}

type key struct {
	Subject
	shape string
}

// keyOf makes texts that differ only in their numbers, such as ports, of a kind.
func keyOf(subject Subject, text string) key {
	return key{subject, strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "")}
}

type entry struct {
	Record
	// logged is how many of Count the log has been told of, and when the next line is due.
	logged   uint64
	due      time.Time
	interval time.Duration
	// told says that the log's last word was a recovery.
	told bool
}

// A Log is safe for concurrent use. It calls its logger only from Flush, so
// that Fail and Recover may run under any lock.
type Log struct {
	logger *slog.Logger
	dirty  chan struct{}

	mu        sync.Mutex
	entries   map[key]*entry
	recovered []Subject
	// early holds the decisions about failures that have yet to be recorded.
	early map[key]string
	// byClass counts every failure, also those whose records have gone.
	byClass map[string]uint64
	// quietUntil runs ahead of the clock by lineEvery for each recent line.
	quietUntil time.Time
}

// New returns a log that writes to logger.
func New(logger *slog.Logger) *Log {
	return &Log{
		logger: logger, dirty: make(chan struct{}, 1),
		entries: map[key]*entry{}, early: map[key]string{}, byClass: map[string]uint64{},
	}
}

// Dirty signals that Flush has a line to write now. Call Flush regularly as well.
func (l *Log) Dirty() <-chan struct{} { return l.dirty }

func (l *Log) markDirty() {
	select {
	case l.dirty <- struct{}{}:
	default:
	}
}

// Fail records a failure.
func (l *Log) Fail(subject Subject, class, text string) {
	now, k := time.Now(), keyOf(subject, text)
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[k]
	if e == nil {
		l.makeRoomLocked()
		e = &entry{Record: Record{Subject: subject, First: now, Decision: l.early[k]}, interval: firstSummary}
		l.entries[k] = e
		delete(l.early, k)
	}
	if now.Sub(e.Last) > lastSummary {
		e.interval = firstSummary
	}
	e.Class, e.Text, e.Last, e.Recovered = class, text, now, false
	l.byClass[class]++
	if e.Count++; !now.Before(e.due) {
		l.markDirty()
	}
}

// Decide notes what is done about a failure, which Fail may record before or a moment after.
func (l *Log) Decide(subject Subject, text, decision string) {
	k := keyOf(subject, text)
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[k]; e != nil {
		e.Decision = decision
		return
	}
	if len(l.early) >= maxRecords {
		clear(l.early)
	}
	l.early[k] = decision
}

func (l *Log) makeRoomLocked() {
	if len(l.entries) < maxRecords {
		return
	}
	var oldest key
	var last time.Time
	for k, e := range l.entries {
		if last.IsZero() || e.Last.Before(last) {
			oldest, last = k, e.Last
		}
	}
	delete(l.entries, oldest)
}

// Recover records that subject works again.
func (l *Log) Recover(subject Subject) {
	l.mu.Lock()
	defer l.mu.Unlock()
	news := false
	for k, e := range l.entries {
		if k.Subject == subject && !e.Recovered {
			// A subject that flaps is left to its counted lines.
			e.Recovered, news = true, news || !e.told
			e.told = true
		}
	}
	if news && len(l.recovered) < maxRecords {
		l.recovered = append(l.recovered, subject)
		l.markDirty()
	}
}

// Flush writes the lines that are due or, if final, all that are owed.
func (l *Log) Flush(final bool) {
	failures, recovered := l.takeDue(final)
	for _, r := range failures {
		attrs := append(r.attrs(), slog.String("class", r.Class), slog.String("error", r.Text))
		if r.Count > 1 {
			attrs = append(attrs, slog.Uint64("count", r.Count), slog.Time("first", r.First))
		}
		l.logger.LogAttrs(context.Background(), slog.LevelWarn, "wasmlane: "+r.Op+" failed", attrs...)
	}
	for _, s := range recovered {
		l.logger.LogAttrs(context.Background(), slog.LevelInfo, "wasmlane: "+s.Op+" recovered", s.attrs()...)
	}
}

func (l *Log) takeDue(final bool) (failures []Record, recovered []Subject) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.quietUntil.Before(now) {
		l.quietUntil = now
	}
	mayLog := func() bool {
		if l.quietUntil.Sub(now) >= burstLines*lineEvery {
			return false
		}
		l.quietUntil = l.quietUntil.Add(lineEvery)
		return true
	}
	for _, e := range l.entries {
		if e.logged < e.Count && (final || !now.Before(e.due)) && mayLog() {
			failures = append(failures, e.Record)
			e.told = e.told && e.Recovered
			e.logged, e.due, e.interval = e.Count, now.Add(e.interval), min(2*e.interval, lastSummary)
		}
	}
	slices.SortFunc(failures, func(a, b Record) int { return a.First.Compare(b.First) })
	for len(l.recovered) > 0 && mayLog() {
		recovered, l.recovered = append(recovered, l.recovered[0]), l.recovered[1:]
	}
	return failures, recovered
}

func (s Subject) attrs() []slog.Attr {
	var attrs []slog.Attr
	if s.Peer != "" {
		attrs = append(attrs, slog.String("peer", s.Peer))
	}
	if s.Lane != "" {
		attrs = append(attrs, slog.String("lane", s.Lane))
	}
	return attrs
}

// Records returns the grouped failures, the most recent first.
func (l *Log) Records() []Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	records := make([]Record, 0, len(l.entries))
	for _, e := range l.entries {
		records = append(records, e.Record)
	}
	slices.SortFunc(records, func(a, b Record) int { return b.Last.Compare(a.Last) })
	return records
}

// Counts returns how many failures of each class there have ever been.
func (l *Log) Counts() map[string]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.byClass)
}
