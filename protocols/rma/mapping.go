package rma

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/sharedmem"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// maxMappings bounds one endpoint's table. Regions past it are served by their owner.
const maxMappings = 1024

// A mapping is a peer's region in this process. It does not change.
type mapping struct {
	// key is as the owner knows it, less the rights that the memory does not allow.
	key    Key
	memory *sharedmem.Memory // nil if the region could not be mapped
	data   []byte
}

type mappings struct {
	// recent spares a run of accesses to one region the table.
	recent atomic.Pointer[mapping]

	mu      sync.RWMutex
	closed  bool
	byToken map[token]*mapping
}

// reach checks an access. If it can be made in place, reach returns the mapping, which the caller must leave.
func (c *Client) reach(ctx context.Context, key *Key, need Rights, offset, length int) (*mapping, error) {
	err := key.Check(need, offset, length)
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return nil, fault.NotSent(err)
	}
	if !key.mappable || c.session.Sharing() == nil {
		return nil, nil
	}
	m := c.mappings.recent.Load()
	if m == nil || m.key.token != key.token {
		if m, err = c.lookUp(ctx, key); m == nil {
			return nil, err
		}
		c.mappings.recent.Store(m)
	}
	// In every other case the owner has the last word.
	if m.memory == nil || m.key.Check(need, offset, length) != nil || !m.memory.Acquire() {
		return nil, nil
	}
	if closedFlag(m.memory).Load() != 0 {
		m.memory.Release()
		return nil, nil
	}
	return m, nil
}

// Map returns a peer's whole region, and a reference to its memory that the caller
// must release. The memory is nil if the region cannot be reached in place.
func (c *Client) Map(ctx context.Context, key *Key) (memory *sharedmem.Memory, data []byte, writable bool, err error) {
	m, err := c.reach(ctx, key, Read, 0, key.size)
	if m == nil {
		return nil, nil, false, err
	}
	return m.memory, m.data, m.key.rights&Write != 0, nil
}

// leave ends an access in place, and reports whether it came before the region's Close.
func (c *Client) leave(m *mapping, length int) bool {
	open := closedFlag(m.memory).Load() == 0
	m.memory.Release()
	if lane := c.session.Sharing(); lane != nil {
		lane.CountInPlace(length)
	}
	return open
}

func (c *Client) lookUp(ctx context.Context, key *Key) (*mapping, error) {
	t := &c.mappings
	t.mu.RLock()
	m, full := t.byToken[key.token], len(t.byToken) >= maxMappings
	t.mu.RUnlock()
	if m != nil || full {
		return m, nil
	}
	var space [16]byte
	op, err := c.ask(ctx, wire.MapRegion, key.token.append(space[:0]), nil, nil)
	if err != nil {
		return nil, err
	}
	values, err := valuesOf(ctx, op)
	if errors.Is(err, fault.ErrOutcomeUnknown) {
		err = fault.NotSent(fault.Cause(err)) // The access itself never started.
	}
	if err != nil {
		return nil, err
	}
	m = &mapping{key: Key{token: key.token, size: int(values[1]), rights: Rights(values[2])}}
	writable := m.key.rights&Write != 0
	if !writable {
		m.key.rights &= Read
	}
	if values[0] != 0 && values[1] <= maxRegion {
		c.session.Lock()
		m.memory = c.session.MapLocked(values[0], flagPage+m.key.size, writable)
		c.session.Unlock()
	}
	if m.memory != nil {
		m.data = m.memory.Bytes[flagPage:]
	}
	return t.add(m), nil
}

func (t *mappings) add(m *mapping) *mapping {
	t.mu.Lock()
	defer t.mu.Unlock()
	if other := t.byToken[m.key.token]; other != nil || t.closed {
		m.memory.Release()
		return other
	}
	if t.byToken == nil {
		t.byToken = map[token]*mapping{}
	}
	t.byToken[m.key.token] = m
	return m
}

// Sweep lets go of the regions that their owner has closed, and forgets those that could not be mapped.
func (c *Client) Sweep() {
	c.mappings.drop(func(m *mapping) bool { return m.memory == nil || closedFlag(m.memory).Load() != 0 })
}

func (t *mappings) close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.drop(func(*mapping) bool { return true })
}

func (t *mappings) drop(unwanted func(*mapping) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for secret, m := range t.byToken {
		if unwanted(m) {
			delete(t.byToken, secret)
			t.recent.CompareAndSwap(m, nil)
			m.memory.Release()
		}
	}
}
