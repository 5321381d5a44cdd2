package tag

// A pattern selects messages. As a message's own, it has a peer and a full mask.
type pattern struct {
	peer      *Peer // nil for any
	tag, mask uint64
}

const exact = ^uint64(0)

func (p pattern) matches(message pattern) bool {
	return message.tag&p.mask == p.tag && (p.peer == nil || p.peer == message.peer)
}

// An entry is a posted receive or an unexpected message, in a queue and perhaps in its indexes.
type entry struct {
	pattern
	// order is one more than the entry's place in its queue, and zero once it has left.
	order   int
	links   [2]link
	receive *receive
	message *message
}

// A link puts an entry in a circular list.
type link struct{ previous, next *entry }

// The indexes.
const (
	withPeer = iota
	withoutPeer
)

// pushBack appends e to the list that starts at head, and returns the list's head.
func pushBack(head, e *entry, list int) *entry {
	if head == nil {
		e.links[list] = link{e, e}
		return e
	}
	last := head.links[list].previous
	e.links[list] = link{last, head}
	last.links[list].next, head.links[list].previous = e, e
	return head
}

// unlink removes e from the list that starts at head, and returns the list's head.
func unlink(head, e *entry, list int) *entry {
	l := e.links[list]
	e.links[list] = link{}
	if l.next == e {
		return nil
	}
	l.previous.links[list].next, l.next.links[list].previous = l.next, l.previous
	if head == e {
		return l.next
	}
	return head
}

// A queue holds entries in order. Most matches are with its oldest entry, so an
// index is brought up to date only when a search needs it: traffic that arrives
// in the order of its receives never touches a table.
type queue struct {
	// entries has nil where one has left, and only nil before start.
	entries     []*entry
	start, live int
	// left lists places that are yet to be set to nil. One at a time, each would be a cache miss to wait for.
	left    []int
	indexes [2]index
}

// An index lists entries by pattern, with or without their peer.
type index struct {
	table
	// covered is how many places of the queue are in the index.
	covered int
}

func indexKey(e *entry, list int) pattern {
	key := e.pattern
	if list == withoutPeer {
		key.peer = nil
	}
	return key
}

// head returns the oldest entry, or nil.
func (q *queue) head() *entry {
	if q.live == 0 {
		return nil
	}
	return q.entries[q.start]
}

// all yields the entries in order. The one yielded may be removed.
func (q *queue) all(yield func(*entry) bool) {
	q.sweep()
	for i := q.start; i < len(q.entries); i++ {
		if e := q.entries[i]; e != nil && !yield(e) {
			return
		}
	}
}

const minQueue = 64

func (q *queue) push(e *entry) {
	if len(q.entries) >= 2*q.live+minQueue {
		q.compact()
	}
	q.entries = append(q.entries, e)
	e.order = len(q.entries)
	q.live++
}

func (q *queue) compact() {
	q.sweep()
	old, covered := q.entries, [2]int{}
	if q.entries = old[:0]; cap(old) > 8*(q.live+minQueue) {
		q.entries = nil
	}
	for _, e := range old[q.start:] {
		if e == nil {
			continue
		}
		for list := range covered {
			if e.order <= q.indexes[list].covered {
				covered[list]++
			}
		}
		q.entries = append(q.entries, e)
		e.order = len(q.entries)
	}
	clear(old[q.live:])
	q.start, q.indexes[withPeer].covered, q.indexes[withoutPeer].covered = 0, covered[withPeer], covered[withoutPeer]
}

func (q *queue) remove(e *entry) {
	for list := range q.indexes {
		if ix := &q.indexes[list]; e.order <= ix.covered {
			ix.remove(e, list)
		}
	}
	place := e.order - 1
	e.order, q.live, q.left = 0, q.live-1, append(q.left, place)
	if place == q.start || len(q.left) >= minQueue {
		q.sweep()
	}
}

func (q *queue) sweep() {
	for _, place := range q.left {
		q.entries[place] = nil
	}
	for q.left = q.left[:0]; q.start < len(q.entries) && q.entries[q.start] == nil; {
		q.start++
	}
}

// oldest returns the oldest entry with exactly this key in an index.
func (q *queue) oldest(key pattern, list int) *entry {
	ix := &q.indexes[list]
	if ix.covered < len(q.entries) {
		q.sweep()
	}
	for _, e := range q.entries[ix.covered:] {
		if e != nil {
			ix.add(e, list)
		}
	}
	ix.covered = len(q.entries)
	i, _ := ix.find(key, list)
	return ix.slots[i].head
}
