package plugins

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/internal/fault"
)

const keptChanges = 32

// A lineup is which policy has which part. It is replaced, and never changed.
type lineup struct {
	// lastGood and candidate may be nil.
	live, lastGood, candidate *seat
	// The candidate is a shadow, or else a canary for percent of the endpoints.
	shadow  *shadow
	percent float64

	swaps   uint64
	history []Change
}

func (l *lineup) seats() []*seat {
	return slices.DeleteFunc([]*seat{l.live, l.lastGood, l.candidate}, func(s *seat) bool { return s == nil })
}

// inCanary spreads consecutive ids evenly, by the golden ratio, so that a small
// node gets its share too and a larger share keeps the endpoints of a smaller.
// Endpoint 0 is none, as for a dial.
func (l *lineup) inCanary(endpoint uint64) bool {
	return l.percent > 0 && endpoint != 0 && float64(endpoint*0x9e3779b97f4a7c15)/math.MaxUint64*100 <= l.percent
}

// governing returns the policy that answers for an endpoint, and the one behind it.
func (l *lineup) governing(endpoint uint64) (first, fallback *seat) {
	if l.inCanary(endpoint) {
		return l.candidate, l.live
	}
	return l.live, l.lastGood
}

func (l *lineup) note(info Info, outcome Outcome, reason string) {
	change := Change{Time: time.Now(), Name: info.Name, Hash: info.Hash, Source: info.Source, Outcome: outcome, Reason: fault.Printable(reason)}
	l.history = append(slices.Clone(l.history[max(len(l.history)-keptChanges+1, 0):]), change)
}

func (l *lineup) clearCandidate() { l.candidate, l.shadow, l.percent = nil, nil, 0 }

func (l *lineup) putInForce(next *seat) {
	if l.live.good() && !l.live.sameAs(next) {
		l.lastGood = l.live
	}
	l.live = next
	l.swaps++
}

// rollBack drops the candidate or, if there is none, the policy in force.
func (l *lineup) rollBack(reason string) error {
	bad := l.candidate
	switch {
	case bad != nil:
		l.clearCandidate()
	case l.live.native():
		return errors.New("there is nothing to roll back: the built-in policy is in force")
	case l.lastGood != nil && l.lastGood.failing.Load() == nil && !l.lastGood.sameAs(l.live):
		bad, l.live, l.lastGood = l.live, l.lastGood, nil
		l.swaps++
	default:
		bad, l.live, l.lastGood = l.live, nativeSeat(), nil
	}
	l.note(bad.info, RolledBack, reason)
	return nil
}

// Promote puts the candidate in force for every endpoint, with the state that it has.
func (h *Host) Promote() error {
	return h.change(func(l *lineup) error {
		next := l.candidate
		if next == nil {
			return errors.New("there is no candidate to promote; load a shadow or a canary first")
		}
		if cause := next.failing.Load(); cause != nil {
			return fmt.Errorf("the candidate keeps failing, and is not promoted: %w", *cause)
		}
		l.clearCandidate()
		l.putInForce(next)
		l.note(next.info, Promoted, "")
		return nil
	})
}

// RollBack drops the candidate. If there is none, it returns to the last good
// policy, or else to the built-in one. The reason goes into the history.
func (h *Host) RollBack(reason string) error {
	return h.change(func(l *lineup) error { return l.rollBack(reason) })
}

// change replaces the lineup with an edited copy, unless edit fails. edit must note what it did.
func (h *Host) change(edit func(*lineup) error) error {
	h.changing.Lock()
	old := h.lineup.Load()
	next, err := *old, errClosed
	if h.open.Err() == nil {
		err = edit(&next)
	}
	if err == nil {
		h.replaceLocked(&next)
	}
	h.changing.Unlock()
	if err != nil {
		return err
	}
	if changed := next.since(old); h.options.Changed != nil && changed.Outcome != Refused {
		h.options.Changed(changed)
	}
	return nil
}

func (l *lineup) since(old *lineup) Changed {
	changed := Changed{Change: l.history[len(l.history)-1], Affects: func(endpoint uint64) bool {
		before, _ := old.governing(endpoint)
		after, _ := l.governing(endpoint)
		return before != after
	}}
	if l.live != old.live {
		changed.InForce = l.live.info.Name
	}
	return changed
}

// replaceLocked publishes next, and frees the policies that have no part in it.
func (h *Host) replaceLocked(next *lineup) {
	old := h.lineup.Swap(next)
	h.health.follow(old, next)
	for _, s := range old.seats() {
		if !slices.Contains(next.seats(), s) {
			s.retire()
		}
	}
	if old.shadow != nil && old.shadow != next.shadow {
		old.shadow.stop()
	}
}
