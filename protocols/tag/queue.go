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

// An entry is a posted receive or an unexpected message, in up to three lists.
type entry struct {
	pattern
	// order is the entry's place in its queue, and zero once it has left.
	order   uint64
	links   [3]link
	receive *receive
	message *message
}

// A link puts an entry in a circular list.
type link struct{ previous, next *entry }

// The lists: the whole queue, and two indexes.
const (
	all = iota
	first
	second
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
// in the order of its receives never touches a map.
type queue struct {
	head      *entry
	lastOrder uint64
	indexes   [2]index
}

// An index lists entries by pattern, with or without their peer.
type index struct {
	lists map[pattern]*entry
	// pending is the oldest entry that is not yet in the index.
	pending *entry
}

func indexKey(e *entry, list int) pattern {
	key := e.pattern
	if list == second {
		key.peer = nil
	}
	return key
}

func (q *queue) push(e *entry) {
	q.lastOrder++
	e.order, q.head = q.lastOrder, pushBack(q.head, e, all)
	for i := range q.indexes {
		if q.indexes[i].pending == nil {
			q.indexes[i].pending = e
		}
	}
}

// after returns the entry that follows e, or nil.
func (q *queue) after(e *entry) *entry {
	if next := e.links[all].next; next != q.head {
		return next
	}
	return nil
}

func (q *queue) remove(e *entry) {
	for list := first; list <= second; list++ {
		switch ix := &q.indexes[list-first]; {
		case ix.pending == e:
			ix.pending = q.after(e)
		case e.links[list].next == e:
			e.links[list] = link{}
			delete(ix.lists, indexKey(e, list))
		case e.links[list].next != nil:
			key := indexKey(e, list)
			ix.lists[key] = unlink(ix.lists[key], e, list)
		}
	}
	e.order, q.head = 0, unlink(q.head, e, all)
}

// oldest returns the oldest entry with exactly this key in an index.
func (q *queue) oldest(key pattern, list int) *entry {
	ix := &q.indexes[list-first]
	if ix.lists == nil {
		ix.lists = map[pattern]*entry{}
	}
	for ; ix.pending != nil; ix.pending = q.after(ix.pending) {
		k := indexKey(ix.pending, list)
		ix.lists[k] = pushBack(ix.lists[k], ix.pending, list)
	}
	return ix.lists[key]
}
