// Package budget bounds what peers can make a node hold.
package budget

import "sync"

// A Waiter wants to hear when a refused Take may succeed.
type Waiter interface {
	// BudgetFreed is called by Give, under whatever locks its caller holds, so
	// it must neither block nor take a session's lock.
	BudgetFreed()
}

// A Budget counts units against a limit. It is safe for concurrent use.
type Budget struct {
	limit int

	mu      sync.Mutex
	used    int
	waiters map[Waiter]struct{}
}

// New returns a budget of limit units.
func New(limit int) *Budget {
	return &Budget{limit: limit, waiters: map[Waiter]struct{}{}}
}

// Take claims n units if they fit. If not, the next Give tells w, unless it is nil.
func (b *Budget) Take(n int, w Waiter) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n > b.limit-b.used {
		if w != nil {
			b.waiters[w] = struct{}{}
		}
		return false
	}
	b.used += n
	return true
}

// Overdraw claims n units that are in use already, whether or not they fit.
func (b *Budget) Overdraw(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used += n
}

// Give returns n units.
func (b *Budget) Give(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= n
	if len(b.waiters) == 0 {
		return
	}
	for w := range b.waiters {
		w.BudgetFreed()
	}
	clear(b.waiters)
}

// Forget drops a waiter that has gone away.
func (b *Budget) Forget(w Waiter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.waiters, w)
}

// Used returns the units now claimed.
func (b *Budget) Used() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// Limit returns the budget's size.
func (b *Budget) Limit() int { return b.limit }
