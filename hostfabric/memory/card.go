package memory

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
)

// moveTime is how long each move takes.
const moveTime = 50 * time.Microsecond

// A Card stands in for RDMA hardware: it copies between pinned memory on goroutines
// of its own, where the race detector sees it. The zero value works.
type Card struct {
	mu      sync.Mutex
	pins    map[uint64]*pinned
	lastKey uint64
	tally   Tally
}

// A Tally counts what a card has done, and the pins that it holds now.
type Tally struct{ Reads, Writes, Refusals, Recalls, Pins int }

// Tally returns the counts.
func (c *Card) Tally() Tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally.Pins = len(c.pins)
	return c.tally
}

type pinned struct {
	card   *Card
	key    uint64
	data   []byte
	access hostfabric.Access
}

// Pin implements hostfabric.Pinner.
func (c *Card) Pin(data []byte, access hostfabric.Access) (hostfabric.Pinned, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastKey++; c.pins == nil {
		c.pins = map[uint64]*pinned{}
	}
	c.pins[c.lastKey] = &pinned{c, c.lastKey, data, access}
	return c.pins[c.lastKey], nil
}

// Closed implements hostfabric.Pinner.
func (*Card) Closed() bool { return false }

func (p *pinned) Local() hostfabric.Place  { return hostfabric.Place{Key: p.key} }
func (p *pinned) Remote() hostfabric.Place { return p.Local() }

func (p *pinned) Release() {
	p.card.mu.Lock()
	defer p.card.mu.Unlock()
	delete(p.card.pins, p.key)
}

func (c *Card) reachLocked(at hostfabric.Place, length int, need hostfabric.Access) []byte {
	p := c.pins[at.Key]
	if p == nil || p.access&need != need || at.Address > uint64(len(p.data)) || length > len(p.data)-int(at.Address) {
		return nil
	}
	return p.data[at.Address:][:length]
}

var errRefused = errors.New("the card refused a move")

func (c *Card) moveLocked(m hostfabric.Move) error {
	dst, src, count := c.reachLocked(m.Local, m.Length, hostfabric.LocalWrite), c.reachLocked(m.Remote, m.Length, hostfabric.RemoteRead), &c.tally.Reads
	if m.Write {
		dst, src, count = c.reachLocked(m.Remote, m.Length, hostfabric.RemoteWrite), c.reachLocked(m.Local, m.Length, 0), &c.tally.Writes
	}
	if dst == nil || src == nil {
		c.tally.Refusals++
		return errRefused
	}
	copy(dst, src)
	*count++
	return nil
}

// Equip makes lane a hostfabric.Mover. wake is its Options.Wake.
func (c *Card) Equip(lane hostfabric.Lane, wake func()) hostfabric.Lane {
	return &mover{Lane: lane, card: c, wake: wake}
}

type mover struct {
	hostfabric.Lane
	card *Card
	wake func()
	// published is moved as of the last Poll or ReadRest.
	published uint64

	// Guarded by Card.mu. A recalled move has no length.
	waiting []hostfabric.Move
	moved   uint64
	failure error
}

func (l *mover) Pinner() hostfabric.Pinner { return l.card }
func (l *mover) Moved() uint64             { return l.published }

func (l *mover) Start(move hostfabric.Move) {
	l.card.mu.Lock()
	defer l.card.mu.Unlock()
	if l.waiting = append(l.waiting, move); len(l.waiting) == 1 {
		time.AfterFunc(moveTime, l.step)
	}
}

func (l *mover) step() {
	l.card.mu.Lock()
	defer l.card.mu.Unlock()
	if move := l.waiting[0]; l.failure == nil && move.Length > 0 {
		l.failure = l.card.moveLocked(move)
	}
	if l.failure == nil {
		if l.moved, l.waiting = l.moved+1, l.waiting[1:]; len(l.waiting) > 0 {
			time.AfterFunc(moveTime, l.step)
		}
	}
	l.wake()
}

func (l *mover) Recall(number uint64) bool {
	l.card.mu.Lock()
	defer l.card.mu.Unlock()
	if number > l.moved {
		l.waiting[number-l.moved-1].Length = 0
		l.card.tally.Recalls++
	}
	return false
}

func (l *mover) progress() (moved uint64, failure error) {
	l.card.mu.Lock()
	defer l.card.mu.Unlock()
	return l.moved, l.failure
}

func (l *mover) Poll(arrivals []hostfabric.Arrival) (_ int, failure error) {
	if l.published, failure = l.progress(); failure != nil {
		return 0, failure
	}
	return l.Lane.Poll(arrivals)
}

func (l *mover) ReadRest(dst []byte) (_ int, failure error) {
	if l.published, failure = l.progress(); failure != nil {
		return 0, failure
	}
	return l.Lane.ReadRest(dst)
}

func (l *mover) WakeOnArrival() bool {
	moved, failure := l.progress()
	return moved == l.published && failure == nil && l.Lane.WakeOnArrival()
}

func (l *mover) Close() error {
	l.card.mu.Lock()
	l.failure = net.ErrClosed
	l.card.mu.Unlock()
	return l.Lane.Close()
}
