//go:build verbs && linux && cgo

package verbs

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/verbs/internal/ibv"
)

const (
	slotSize     = 8 << 10
	receiveSlots = 256
	// Send slots come in slabs, as more lanes have sends in flight.
	slabSlots = 64
	maxSlabs  = 64
	// sharedMemory is what a device pins before its first lane.
	sharedMemory = (receiveSlots + slabSlots + 2) * slotSize
	// maxWorks bounds the works in flight on all queue pairs, any of which may complete at once.
	maxWorks = 8 << 10
	// receiveMark tells a receive's id from a send's, since a failed completion has no opcode.
	receiveMark = 1 << 63
)

// A device is one port's shared queues and buffers.
type device struct {
	fabric  *fabric
	port    Port
	users   int // guarded by fabric.mu
	context *ibv.Context
	queues  *ibv.Queues
	pins    pins
	// life is held for reading by calls that run without mu, so that close can wait for them.
	life sync.RWMutex

	mu     sync.Mutex
	closed bool
	// failure, once set, fails every lane.
	failure error
	lanes   map[uint32]*queue // by queue pair number
	slabs   [][]byte
	// receives is indexed by a work's id, and free holds send slots.
	receives, free []slot
	// Peers read probe to prove a path or to confirm writes. This side's own such reads land in probed.
	probe, probed hostfabric.Place
	noSlabUntil   time.Time
	// room is how many more works the completion queue could take. The starved wait for it, or for a slot.
	room, fullRoom int
	starved        []*queue
	notices

	works       [ibv.Batch]ibv.Work
	offers      [ibv.Batch]ibv.Work
	completions [ibv.Batch]ibv.Completion
}

// A slot is a pinned buffer.
type slot struct {
	data []byte
	hostfabric.Place
}

func openDevice(f *fabric, port Port) (_ *device, err error) {
	d := &device{fabric: f, port: port, lanes: map[uint32]*queue{}}
	if d.context, err = ibv.Open(port.Device); err != nil {
		return nil, err
	}
	d.fullRoom = min(maxWorks, d.context.MaxCompletions-receiveSlots)
	d.room = d.fullRoom
	if d.queues, err = d.context.NewQueues(receiveSlots, receiveSlots+d.room); err != nil {
		d.context.Close()
		return nil, explainLimit(err, sharedMemory)
	}
	if err := d.furnish(); err != nil {
		d.close()
		return nil, explainLimit(err, sharedMemory)
	}
	return d, nil
}

// furnish posts the receives, before any queue pair exists to be sent to.
func (d *device) furnish() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.receives, _, err = d.addSlab(receiveSlots+1, hostfabric.LocalWrite); err != nil {
		return err
	}
	d.receives, d.probed = d.receives[:receiveSlots], d.receives[receiveSlots].Place
	if d.free, _, err = d.addSlab(slabSlots, 0); err != nil {
		return err
	}
	if _, d.probe, err = d.addSlab(1, hostfabric.RemoteRead); err != nil {
		return err
	}
	for first := 0; first < receiveSlots; first += ibv.Batch {
		for i := range d.offers {
			d.describeReceive(&d.offers[i], first+i)
		}
		if err := d.queues.Offer(d.offers[:]); err != nil {
			return err
		}
	}
	return d.watch()
}

func (d *device) addSlab(slots int, access hostfabric.Access) (list []slot, remote hostfabric.Place, err error) {
	memory, err := unix.Mmap(-1, 0, slots*slotSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, remote, fmt.Errorf("mmap: %w", err)
	}
	p, err := d.register(memory, access)
	if err != nil {
		return nil, remote, errors.Join(err, unix.Munmap(memory))
	}
	d.slabs = append(d.slabs, memory)
	for at := 0; at < len(memory); at += slotSize {
		list = append(list, slot{memory[at : at+slotSize], p.Local().Plus(at)})
	}
	return list, p.Remote(), nil
}

func (d *device) describeReceive(w *ibv.Work, index int) {
	s := &d.receives[index]
	w.ID, w.Address, w.LKey, w.Length = receiveMark|uint64(index), s.Address, uint32(s.Key), slotSize
}

// takeSlotLocked returns a send slot, if one is free or can be made.
func (d *device) takeSlotLocked() (slot, bool) {
	if len(d.free) == 0 && len(d.slabs) < maxSlabs && time.Now().After(d.noSlabUntil) {
		var err error
		if d.free, _, err = d.addSlab(slabSlots, 0); err != nil {
			d.noSlabUntil = time.Now().Add(time.Second) // Those in flight will do.
		}
	}
	if len(d.free) == 0 {
		return slot{}, false
	}
	s := d.free[len(d.free)-1]
	d.free = d.free[:len(d.free)-1]
	return s, true
}

// pollLocked hands every completion to its lane.
func (d *device) pollLocked() {
	for !d.closed {
		batch, err := d.queues.Poll(&d.completions)
		offers := d.offers[:0]
		for i := range batch {
			c := &batch[i]
			q := d.lanes[c.Queue]
			if c.ID&receiveMark == 0 {
				if q != nil {
					q.completedLocked(c)
				}
				continue
			}
			index := int(c.ID &^ receiveMark)
			if q != nil {
				q.receivedLocked(c, d.receives[index].data[:c.Length])
			}
			offers = offers[:len(offers)+1]
			d.describeReceive(&offers[len(offers)-1], index)
		}
		if len(offers) > 0 {
			err = d.queues.Offer(offers)
		}
		if err != nil {
			d.failLocked(err)
		}
		if len(batch) > 0 {
			d.feedStarvedLocked()
		}
		if len(batch) < ibv.Batch || err != nil {
			return
		}
	}
}

func (d *device) feedStarvedLocked() {
	if len(d.starved) == 0 || d.room == 0 {
		return
	}
	starved := d.starved
	d.starved = nil
	for _, q := range starved {
		q.starved = false
		q.advanceLocked()
	}
}

func (d *device) failLocked(cause error) {
	if d.failure == nil {
		d.failure = cause
	}
	for _, q := range d.lanes {
		q.failLocked(cause)
	}
}

func (d *device) broken() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.failure != nil
}

// close follows that of the last lane.
func (d *device) close() {
	d.life.Lock()
	defer d.life.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	d.unwatchLocked()
	d.pins.releaseAll()
	d.queues.Close()
	d.context.Close()
	for _, memory := range d.slabs {
		_ = unix.Munmap(memory) // It fails only for what was never mapped.
	}
	d.slabs, d.receives, d.free = nil, nil, nil
}
