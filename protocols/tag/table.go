package tag

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/internal/cpu"
)

// A table finds the list of entries with a given key. It is a hash table with
// linear probing whose slots hold no keys: with 100,000 entries a match is mostly
// cache misses, and a built-in map takes twice as many.
type table struct {
	seed  maphash.Seed // so that a peer cannot choose tags that collide
	slots []slot
	count int
	// large is slots, if they are too many for the cache. It can be read without the lock.
	large atomic.Pointer[[]slot]
}

type slot struct {
	hash uint64
	head *entry
}

const (
	minSlots   = 16
	largeSlots = 1 << 14
)

// warm starts to fetch a key's slot, so that the miss overlaps the work before find. It needs no lock.
func (t *table) warm(key pattern) {
	if slots := t.large.Load(); slots != nil {
		cpu.PrefetchWrite(&(*slots)[int(maphash.Comparable(t.seed, key))&(len(*slots)-1)], 1)
	}
}

// find returns the slot of a key in an index, which is vacant if the key is not there.
func (t *table) find(key pattern, list int) (index int, hash uint64) {
	if t.slots == nil {
		t.seed, t.slots = maphash.MakeSeed(), make([]slot, minSlots)
	}
	hash, mask := maphash.Comparable(t.seed, key), len(t.slots)-1
	cpu.PrefetchWrite(&t.slots[int(hash)&mask], 1) // Probing and removal may run on into the next line.
	for i := int(hash) & mask; ; i = (i + 1) & mask {
		s := &t.slots[i]
		if s.head == nil {
			return i, hash
		}
		if s.hash == hash {
			cpu.PrefetchWrite(s.head, 1) // One miss, where reading and then writing its two lines would be several.
			if indexKey(s.head, list) == key {
				return i, hash
			}
		}
	}
}

func (t *table) add(e *entry, list int) {
	i, hash := t.find(indexKey(e, list), list)
	if t.slots[i].head == nil {
		t.count++
	}
	if t.slots[i] = (slot{hash, pushBack(t.slots[i].head, e, list)}); 2*t.count > len(t.slots) {
		t.resize(2 * len(t.slots))
	}
}

func (t *table) remove(e *entry, list int) {
	gap, _ := t.find(indexKey(e, list), list)
	if t.slots[gap].head = unlink(t.slots[gap].head, e, list); t.slots[gap].head != nil {
		return
	}
	// Close the gap with each later key that probed past it.
	mask := len(t.slots) - 1
	for i := (gap + 1) & mask; t.slots[i].head != nil; i = (i + 1) & mask {
		if (i-int(t.slots[i].hash))&mask >= (i-gap)&mask {
			t.slots[gap], t.slots[i].head, gap = t.slots[i], nil, i
		}
	}
	if t.count--; len(t.slots) > 64*minSlots && 16*t.count < len(t.slots) {
		t.resize(len(t.slots) / 4)
	}
}

func (t *table) resize(size int) {
	old := t.slots
	t.slots = make([]slot, size)
	if size >= largeSlots {
		t.large.Store(new(t.slots))
	} else {
		t.large.Store(nil)
	}
	for _, s := range old {
		if s.head != nil {
			i := int(s.hash) & (size - 1)
			for t.slots[i].head != nil {
				i = (i + 1) & (size - 1)
			}
			t.slots[i] = s
		}
	}
}
