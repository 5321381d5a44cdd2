// Package rma is remote memory access: put, get and atomics on a peer's regions.
//
// The owner's library serves each request in sequence, so an atomic happens once
// however often its frame is replayed. A region from Alloc can also be mapped by
// a peer on the same host, whose accesses are then plain loads and stores.
// An RDMA card can serve puts and gets on any region.
//
// Lock order: a session's lock, then Registry.mu or Region.mu.
package rma

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/sharedmem"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

const (
	maxRegion = rendezvous.MaxSize
	// A region from Alloc follows a page whose first word is set when it closes.
	flagPage = 4 << 10
)

// A Registry holds one node's regions. The zero value is empty.
type Registry struct {
	mu     sync.RWMutex
	grants map[token]grant
	covers covers
}

type grant struct {
	region *Region
	key    Key
}

// A Region is memory that peers can reach through keys. Its methods are safe for concurrent use.
type Region struct {
	registry *Registry
	data     []byte
	memory   *sharedmem.Memory // nil unless from Alloc
	lends    bool

	// mu is held for reading during each access, so that none outlasts Close.
	mu        sync.RWMutex
	closed    bool
	keys      []Key
	transfers map[*transfer]struct{}

	// pinning comes before mu, so that accesses go on during a slow pin. closed is set under both.
	pinning sync.Mutex
	pins    []regionPin
}

// Register makes data a region.
func (r *Registry) Register(data []byte) *Region { return &Region{registry: r, data: data} }

// Alloc makes a region of new, zeroed memory that peers on this host can map.
func (r *Registry) Alloc(size int) (*Region, error) {
	if size < 0 || size > maxRegion {
		return nil, fmt.Errorf("%w: a region of %d bytes", fault.ErrOutOfBounds, size)
	}
	memory, err := sharedmem.New(flagPage+size, flagPage+size)
	if err != nil {
		return nil, err
	}
	return &Region{registry: r, data: memory.Bytes[flagPage:], memory: memory}, nil
}

// Bytes returns the region's memory. If it came from Alloc, it must not be used after Close.
func (r *Region) Bytes() []byte { return r.data }

// Key returns the region's key with the given rights. After Close it returns one that opens nothing.
func (r *Region) Key(rights Rights) Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.keys, func(k Key) bool { return k.rights == rights }); i >= 0 {
		return r.keys[i]
	}
	var secret [16]byte
	rand.Read(secret[:])
	key := Key{token: readToken(&wire.Reader{Rest: secret[:]}), size: len(r.data), rights: rights}
	if r.closed {
		return key
	}
	// A mapping cannot be written without being read.
	key.mappable = r.memory != nil && r.memory.File != nil && rights&Read != 0
	r.keys = append(r.keys, key)
	r.registry.add(grant{r, key})
	return key
}

func (r *Registry) add(g grant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.grants == nil {
		r.grants = map[token]grant{}
	}
	r.grants[g.key.token] = g
}

func (r *Registry) find(secret token) (grant, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	g, ok := r.grants[secret]
	return g, ok
}

// Close makes every key fail and ends the transfers under way. When it returns,
// nothing touches the memory for a peer any more.
func (r *Region) Close() error {
	r.pinning.Lock()
	r.mu.Lock()
	wasClosed, transfers := r.closed, slices.Collect(maps.Keys(r.transfers))
	r.closed = true
	r.registry.mu.Lock()
	for _, key := range r.keys {
		delete(r.registry.grants, key.token)
	}
	r.registry.mu.Unlock()
	r.mu.Unlock()
	r.pinning.Unlock()
	for _, t := range transfers {
		t.abort()
	}
	if r.lends {
		r.registry.covers.remove(r)
	}
	r.unpin()
	if wasClosed {
		return fmt.Errorf("wasmlane: close region: %w", net.ErrClosed)
	}
	if r.memory != nil {
		closedFlag(r.memory).Store(1)
		r.memory.Release()
	}
	return nil
}

// open checks an access and returns its bytes, with the region locked for reading unless it fails.
func (r *Registry) open(secret token, need Rights, offset, length uint64) (*Region, []byte, error) {
	g, ok := r.find(secret)
	if !ok {
		return nil, nil, fault.ErrBadKey
	}
	if err := g.key.Check(need, int(offset), int(length)); err != nil {
		return nil, nil, err
	}
	g.region.mu.RLock()
	if g.region.closed {
		g.region.mu.RUnlock()
		return nil, nil, fault.ErrBadKey
	}
	return g.region, g.region.data[offset : offset+length], nil
}

// track records a transfer that Close must end, unless the region has closed.
func (r *Region) track(t *transfer) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.transfers == nil {
		r.transfers = map[*transfer]struct{}{}
	}
	if !r.closed {
		r.transfers[t] = struct{}{}
	}
	return !r.closed
}

func (r *Region) untrack(t *transfer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.transfers, t)
}
