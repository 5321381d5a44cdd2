package core

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"sync"
)

// A simBook compares what one sender was told with what its peer got.
type simBook struct {
	simulation *simulation
	name       string
	id         uint64
	from       *simSide
	// Calls may run out of order. Tags may be dropped by a receiver whose endpoint has ended.
	// A large reply is only queued when Reply returns, so the endpoint's end can lose it behind a later one.
	unordered, perishable, queued bool

	mu      sync.Mutex
	entries []simEntry
	// latest is one more than the last number that was delivered.
	latest int
}

type simEntry struct{ sent, denied, confirmed, delivered bool }

// A simLabel is a book's id and an entry's number. The payload follows from it.
type simLabel uint64

const simLargest = 700_000

var simSizes = []int{0, 1, 8, 8, 24, 25, 100, 100, 1000, 1025, 2049, 8192, 8193, 20_000, 64 << 10, 64<<10 + 1, 150_000}

func simSize(random *rand.Rand) int {
	if random.IntN(60) == 0 {
		return simLargest
	}
	return oneOf(random, simSizes...)
}

func (l simLabel) header() []byte { return binary.LittleEndian.AppendUint64(nil, uint64(l)) }
func (l simLabel) number() int    { return int(uint32(l)) }

func (s *simulation) payloadOf(l simLabel) []byte {
	random := rand.New(rand.NewPCG(s.seed, uint64(l)))
	return payload(random.Uint64(), simSize(random))
}

func (s *simulation) newBook(name string, from *simSide) *simBook {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := &simBook{simulation: s, name: name, id: uint64(len(s.books)), from: from}
	s.books = append(s.books, b)
	return b
}

// next returns a new entry's label, and a copy of its payload.
func (b *simBook) next() (simLabel, []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	label := simLabel(b.id<<32 | uint64(len(b.entries)))
	b.entries = append(b.entries, simEntry{})
	return label, bytes.Clone(b.simulation.payloadOf(label))
}

// ended records a sender's result, and spoils the buffer that is its own again.
func (b *simBook) ended(label simLabel, buffer []byte, err error) {
	spoil(buffer)
	b.mu.Lock()
	defer b.mu.Unlock()
	entry := &b.entries[label.number()]
	entry.sent, entry.denied = err == nil, errors.Is(err, ErrNotSent) || errors.Is(err, ErrRefused)
}

const spoilt = 0xee

var spoiltBytes = bytes.Repeat([]byte{spoilt}, 2*simLargest)

func spoil(buffer []byte) { copy(buffer, spoiltBytes) }

// retire takes a buffer that nothing may write any more.
func (s *simulation) retire(buffer []byte) {
	spoil(buffer)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = append(s.retired, buffer)
}

func (s *simulation) deliver(label simLabel, got []byte) {
	s.mu.Lock()
	b := s.books[label>>32]
	s.mu.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	number := label.number()
	switch want := s.payloadOf(label); {
	case b.entries[number].delivered:
		s.t.Errorf("%s %d came twice", b.name, number)
	case number < b.latest && !b.unordered:
		s.t.Errorf("%s %d came after %d", b.name, number, b.latest-1)
	case !bytes.Equal(got, want):
		s.t.Errorf("%s %d has the wrong bytes: %d of them, and %d were sent", b.name, number, len(got), len(want))
	}
	b.entries[number].delivered, b.latest = true, number+1
	s.seen.delivered.Add(1)
}

// sentSoFar returns a function that holds the peer to what a side has sent until now.
func (s *simulation) sentSoFar(side *simSide) (confirm func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sent := map[*simBook][]int{}
	for _, b := range s.books {
		b.mu.Lock()
		for number, entry := range b.entries {
			if entry.sent && b.from == side {
				sent[b] = append(sent[b], number)
			}
		}
		b.mu.Unlock()
	}
	return func() {
		for b, numbers := range sent {
			b.mu.Lock()
			for _, number := range numbers {
				b.entries[number].confirmed = true
			}
			b.mu.Unlock()
		}
	}
}

func (b *simBook) complete() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, entry := range b.entries {
		if entry.sent && !entry.delivered {
			return false
		}
	}
	return true
}

func (b *simBook) audit() {
	t := b.simulation.t
	for number, entry := range b.entries {
		switch {
		case entry.denied && entry.delivered:
			t.Errorf("%s %d was delivered, and its sender was told that it was not", b.name, number)
		case entry.delivered || b.perishable:
		case entry.confirmed:
			t.Errorf("%s %d was lost after Flush or Close had returned nil", b.name, number)
		case entry.sent && number < b.latest && !b.queued:
			t.Errorf("%s %d was lost, and a later one came", b.name, number)
		}
	}
}
