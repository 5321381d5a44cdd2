package group

import (
	"errors"
	"fmt"
	"strings"
)

// The causes of an Error.
var (
	// ErrAbsent means that ranks did not join in time.
	ErrAbsent = errors.New("absent")
	// ErrDead means that a rank exited, closed the group or was lost while it was needed.
	ErrDead = errors.New("gone")
	// ErrStalled means that a rank held up a collective for too long: it did not call it, or did not answer.
	ErrStalled = errors.New("stalled")
	// ErrGaveUp means that a rank's context ended during a collective, or that it began to shrink the group.
	ErrGaveUp = errors.New("given up")
	// ErrMismatch means that ranks called different collectives, or with different lengths, types, operators or roots.
	ErrMismatch = errors.New("mismatch")
	// ErrDuplicateRank means that two processes claim one rank.
	ErrDuplicateRank = errors.New("duplicate rank")
	// ErrWorldSize means that ranks differ on the job's size.
	ErrWorldSize = errors.New("world sizes differ")
	// ErrLeftOut means that the survivors shrank the group without this rank.
	ErrLeftOut = errors.New("left out")
	// ErrArgument means that a call was refused before it began. The group is unharmed.
	ErrArgument = errors.New("bad argument")
)

// An Error is a failed call. Besides one of this package's causes, it matches
// the context's error if that ended the call, and net.ErrClosed after Close.
type Error struct {
	Op, Group string
	// Ranks lists the members at fault, where that is known.
	Ranks []int
	Err   error
}

func (e *Error) Error() string {
	if e.Group == "" {
		return fmt.Sprintf("wasmlane: %s: %v", e.Op, e.Err)
	}
	return fmt.Sprintf("wasmlane: %s in group %s: %v", e.Op, e.Group, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

func badArgument(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrArgument, fmt.Sprintf(format, args...))
}

// maxNamed bounds the ranks that one message spells out.
const maxNamed = 16

// nameRanks repeats the word, so that a search of the logs for "rank 7" finds every mention.
func nameRanks(ranks []int, name func(int) string) string {
	var names []string
	for _, rank := range ranks[:min(len(ranks), maxNamed)] {
		names = append(names, name(rank))
	}
	if len(ranks) > maxNamed {
		names = append(names, fmt.Sprintf("%d more", len(ranks)-maxNamed))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

func plainRank(rank int) string { return fmt.Sprintf("rank %d", rank) }
