package rma

import (
	"cmp"
	"slices"
	"sync"

	"github.com/wasmlane/wasmlane/hostfabric"
)

// A card can only use pinned memory, and pinning costs more than a small transfer. A
// buffer that lies in a region therefore borrows the region's pin, which lasts until Close.

// covers lists the regions that lend their pins, by address.
type covers struct {
	mu      sync.RWMutex
	regions []*Region
}

func (c *covers) search(data []byte) (int, bool) {
	return slices.BinarySearchFunc(c.regions, address(data), func(r *Region, at uintptr) int { return cmp.Compare(address(r.data), at) })
}

// LendPins lets transfers from and to a region's memory use its pins, until it closes.
func (r *Registry) LendPins(region *Region) {
	c := &r.covers
	c.mu.Lock()
	defer c.mu.Unlock()
	i, _ := c.search(region.data)
	c.regions, region.lends = slices.Insert(c.regions, i, region), true
}

func (c *covers) remove(region *Region) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first, _ := c.search(region.data)
	if i := slices.Index(c.regions[first:], region); i >= 0 {
		c.regions = slices.Delete(c.regions, first+i, first+i+1)
	}
}

// find looks only at the nearest region. Where regions overlap it may miss, which costs only time.
func (c *covers) find(data []byte) (region *Region, offset int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	i, exact := c.search(data)
	if !exact {
		i--
	}
	if i < 0 || address(data)-address(c.regions[i].data)+uintptr(len(data)) > uintptr(len(c.regions[i].data)) {
		return nil, 0
	}
	return c.regions[i], int(address(data) - address(c.regions[i].data))
}

// Cover implements session.Config.Cover.
func (r *Registry) Cover(pinner hostfabric.Pinner, data []byte, access hostfabric.Access, aside func(func())) (hostfabric.Place, bool) {
	region, offset := r.covers.find(data)
	if region == nil || !region.pinning.TryLock() {
		return hostfabric.Place{}, false
	}
	p, tried := region.findPin(pinner, access)
	if !tried && !region.closed {
		aside(func() {
			defer region.pinning.Unlock()
			region.addPin(pinner, access)
		})
		return hostfabric.Place{}, false
	}
	defer region.pinning.Unlock()
	if p == nil || region.closed {
		return hostfabric.Place{}, false
	}
	return p.Local().Plus(offset), true
}
