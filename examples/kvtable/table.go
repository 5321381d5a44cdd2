package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// The region is a hash table of slots, probed in turn. A slot is a 64-bit version and
// a record. The version is 0 while the slot is empty, and odd while a writer holds it.
// A slot never changes its name, so every client finds a name in the same place.
const (
	versionSize = 8
	slotSize    = 256
	// capacity bounds a name and its value together.
	capacity = len(record{}) - 2
	// A reader that met a writer sleeps: spinning would take the core that the writer may need.
	retryPause = 50 * time.Microsecond
)

var errFull = errors.New("the table is full")

// A record is the lengths of a name and a value, a byte each, and then the two.
type record [slotSize - versionSize]byte

func newRecord(name, value string) (r record, err error) {
	if size := len(name) + len(value); size > capacity {
		return r, fmt.Errorf("name and value have %d bytes, and the limit is %d", size, capacity)
	}
	r[0], r[1] = byte(len(name)), byte(len(value))
	copy(r[2:], name+value)
	return r, nil
}

func (r *record) split() (name, value string, err error) {
	nameSize, size := int(r[0]), int(r[0])+int(r[1])
	if size > capacity {
		return "", "", errors.New("a record is damaged")
	}
	return string(r[2:][:nameSize]), string(r[2:][nameSize:size]), nil
}

// A table is a client's way to the region. It is safe for concurrent use.
type table struct {
	owner *core.Endpoint
	key   core.Key
}

// A slot is what one held at one moment.
type slot struct {
	offset      int
	version     uint64
	name, value string
}

// get returns a name's value, or fs.ErrNotExist.
func (t table) get(ctx context.Context, name string) (string, error) {
	s, err := t.find(ctx, name)
	if errors.Is(err, errFull) || err == nil && s.version == 0 {
		return "", fs.ErrNotExist
	}
	return s.value, err
}

// update replaces a name's value, which starts empty, in one atomic step.
// It calls change again whenever another writer came first.
func (t table) update(ctx context.Context, name string, change func(old string) string) error {
	for {
		s, err := t.find(ctx, name)
		if err != nil {
			return err
		}
		r, err := newRecord(name, change(s.value))
		if err != nil {
			return err
		}
		// Giving up between the next three steps would leave the slot held.
		ctx := context.WithoutCancel(ctx)
		version, err := t.owner.CompareAndSwap64(ctx, t.key, s.offset, s.version, s.version+1)
		if err != nil {
			return err
		} else if version != s.version {
			continue
		}
		// Put returns when the bytes are there, so the even version comes after them.
		if err := t.owner.Put(ctx, t.key, s.offset+versionSize, r[:]); err != nil {
			return err
		}
		_, err = t.owner.Atomic64(ctx, t.key, s.offset, core.AtomicAdd, 1)
		return err
	}
}

// find returns the slot that has name, or the empty one where it belongs.
func (t table) find(ctx context.Context, name string) (slot, error) {
	slots := t.key.Size() / slotSize
	home := int(crc32.ChecksumIEEE([]byte(name)) % uint32(slots))
	for i := range slots {
		s, err := t.read(ctx, (home+i)%slots*slotSize)
		if err != nil || s.version == 0 || s.name == name {
			return s, err
		}
	}
	return slot{}, errFull
}

// read takes no lock. A get may see half of a put, so it counts only if the
// version was the same even number before and after.
func (t table) read(ctx context.Context, offset int) (slot, error) {
	version := func() (uint64, error) { return t.owner.Atomic64(ctx, t.key, offset, core.AtomicAdd, 0) }
	for ; ctx.Err() == nil; time.Sleep(retryPause) {
		before, err := version()
		if err != nil {
			return slot{}, err
		} else if before%2 == 1 {
			continue
		}
		var r record
		if err := t.owner.Get(ctx, t.key, offset+versionSize, r[:]); err != nil {
			return slot{}, err
		}
		if after, err := version(); err != nil {
			return slot{}, err
		} else if after == before {
			name, value, err := r.split()
			return slot{offset, before, name, value}, err
		}
	}
	return slot{}, ctx.Err()
}
