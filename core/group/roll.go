package group

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/wasmlane/wasmlane/core"
)

// An entry is one record of the store's log. It has one field set.
type entry struct {
	Claim *claim `json:",omitempty"`
	// GaveUp says why a rank stopped waiting for the others.
	GaveUp string `json:",omitempty"`
	// Failure is a conflict of claims, or ended the first collective, with which Join ends.
	Failure *failure `json:",omitempty"`
}

// A claim is a process's bid for a rank.
type claim struct {
	Rank, Size int
	// ID is random, and names the process's services.
	ID            string
	Address, Name string
}

func (c *claim) String() string { return fmt.Sprintf("%s at %s", c.Name, c.Address) }

// A roll reads the log. Its verdict depends on nothing else, so every rank reaches the same.
type roll struct {
	own *claim
	// decided is closed when every rank is present or there is a failure, and failed in the second case.
	decided, failed chan struct{}

	mu      sync.Mutex
	first   *claim
	claims  map[int]*claim
	failure *failure
}

func newRoll(own *claim) *roll {
	return &roll{own: own, claims: map[int]*claim{}, decided: make(chan struct{}), failed: make(chan struct{})}
}

func (r *roll) read(data []byte) {
	var e entry
	err := json.Unmarshal(data, &e)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch c := e.Claim; {
	case err != nil || r.failure != nil:
	case c != nil && c.Rank >= 0 && c.Rank < c.Size && c.Size <= maxSize:
		r.admitLocked(c)
	case e.GaveUp != "" && !r.completeLocked():
		r.failLocked(r.absenceLocked(e.GaveUp))
	case e.Failure != nil && (r.presentLocked() || !r.completeLocked()):
		r.failLocked(e.Failure)
	}
}

func (r *roll) admitLocked(c *claim) {
	if r.first == nil {
		r.first = c
	}
	var conflict *failure
	switch holder := r.claims[c.Rank]; {
	case c.Size != r.first.Size:
		conflict = &failure{Cause: causeOf(ErrWorldSize), Ranks: []int{r.first.Rank, c.Rank}, Text: fmt.Sprintf(
			"rank %d has world size %d, but rank %d has world size %d", r.first.Rank, r.first.Size, c.Rank, c.Size)}
	case holder == nil:
		if r.claims[c.Rank] = c; r.completeLocked() && r.presentLocked() {
			close(r.decided)
		}
		return
	case holder.ID == c.ID:
		return
	default:
		conflict = &failure{Cause: causeOf(ErrDuplicateRank), Ranks: []int{c.Rank}, Text: fmt.Sprintf(
			"two processes claim rank %d: %v, and %v", c.Rank, holder, c)}
	}
	// A job that is complete goes on without the newcomer.
	if !r.completeLocked() || c.ID == r.own.ID && !r.presentLocked() {
		r.failLocked(conflict)
	}
}

func (r *roll) failLocked(f *failure) {
	if !r.completeLocked() || !r.presentLocked() {
		close(r.decided)
	}
	r.failure = f
	close(r.failed)
}

func (r *roll) completeLocked() bool { return r.first != nil && len(r.claims) == r.first.Size }

// presentLocked reports whether this process holds its rank.
func (r *roll) presentLocked() bool {
	holder := r.claims[r.own.Rank]
	return holder != nil && holder.ID == r.own.ID && holder.Size == r.own.Size
}

func (r *roll) missingLocked() (ranks []int) {
	size := r.own.Size
	if r.first != nil {
		size = r.first.Size
	}
	for rank := range size {
		if r.claims[rank] == nil {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (r *roll) absenceLocked(when string) *failure {
	missing := r.missingLocked()
	return &failure{Cause: causeOf(ErrAbsent), Ranks: missing, Text: nameRanks(missing, plainRank) + " did not join " + when}
}

// missing lists the ranks that have not come. Before the log has been read, it is not known.
func (r *roll) missing() (ranks []int, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.missingLocked(), r.first != nil
}

// verdict returns the claims by rank if this process is in a complete job, and any failure.
// outside says that, as far as the log has been read, the job owes nothing to this process.
func (r *roll) verdict() (claims []*claim, f *failure, outside bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.completeLocked() && r.presentLocked() {
		for rank := range r.own.Size {
			claims = append(claims, r.claims[rank])
		}
	}
	return claims, r.failure, !r.presentLocked() && (r.completeLocked() || r.failure == nil)
}

func (r *roll) members() []core.GroupMember {
	r.mu.Lock()
	defer r.mu.Unlock()
	members := make([]core.GroupMember, r.own.Size)
	for rank := range members {
		if c := r.claims[rank]; c != nil {
			members[rank].Address = printable(c.Address)
		}
	}
	return members
}
