package errlog

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var dial = Subject{Op: "dial", Peer: "server"}

// inBubble runs a test in virtual time. flush returns the lines that one Flush wrote.
func inBubble(t *testing.T, test func(t *testing.T, l *Log, flush func(final bool) string)) {
	synctest.Test(t, func(t *testing.T) {
		var text strings.Builder
		l := New(slog.New(slog.NewTextHandler(&text, nil)))
		test(t, l, func(final bool) string {
			text.Reset()
			l.Flush(final)
			return text.String()
		})
	})
}

func TestFirstFailureAtOnceRepeatsCountedRecoveryOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Log, flush func(bool) string) {
		var logged []int
		for second := range 1000 {
			l.Fail(dial, "temporary", fmt.Sprintf("port %d refused", second))
			if second == 0 && len(l.Dirty()) == 0 {
				t.Fatal("the first failure woke nobody")
			}
			if line := flush(false); line != "" {
				if logged = append(logged, second); strings.Contains(line, fmt.Sprintf("count=%d ", second+1)) != (second > 0) {
					t.Fatalf("at %d s: %s", second, line)
				}
			}
			time.Sleep(time.Second)
		}
		if got := fmt.Sprint(logged); got != "[0 5 15 35 75 155 315 615 915]" {
			t.Fatalf("lines came at %s s", got)
		}
		l.Recover(Subject{Op: "another"})
		l.Recover(dial)
		l.Recover(dial)
		if lines := flush(false); strings.Count(lines, "\n") != 1 || !strings.Contains(lines, "dial recovered") {
			t.Fatalf("got %q", lines)
		}
		if owed, nothing := flush(true), flush(true); !strings.Contains(owed, "count=1000") || nothing != "" {
			t.Fatalf("got %q and then %q", owed, nothing)
		}
		if r := l.Records(); len(r) != 1 || r[0].Count != 1000 || r[0].Last.Sub(r[0].First) != 999*time.Second {
			t.Fatalf("records: %+v", r)
		}
	})
}

func TestFlappingSubjectIsNoFlood(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Log, flush func(bool) string) {
		lines := ""
		for range 6000 {
			l.Fail(dial, "temporary", "refused")
			lines += flush(false)
			l.Recover(dial)
			lines += flush(false)
			time.Sleep(10 * time.Millisecond)
		}
		if failed, recovered := strings.Count(lines, "failed"), strings.Count(lines, "recovered"); failed != 4 || recovered != 4 {
			t.Fatalf("a minute brought:\n%s", lines)
		}
	})
}

func TestManySubjectsAreBoundedInLinesAndRecords(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Log, flush func(bool) string) {
		for peer := range 2 * maxRecords {
			l.Fail(Subject{Op: "dial", Peer: fmt.Sprint(peer)}, "temporary", "refused")
			time.Sleep(time.Microsecond)
		}
		burst := strings.Count(flush(false), "\n")
		time.Sleep(4 * lineEvery)
		if later := strings.Count(flush(false), "\n"); burst != burstLines || later != 4 {
			t.Errorf("%d lines, and then %d", burst, later)
		}
		if r := l.Records(); len(r) != maxRecords || r[0].Peer != fmt.Sprint(2*maxRecords-1) || r[maxRecords-1].Peer != fmt.Sprint(maxRecords) {
			t.Errorf("%d records, from %+v", len(r), r[0])
		}
	})
}
