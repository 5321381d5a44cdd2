package rma

import (
	"slices"

	"github.com/wasmlane/wasmlane/hostfabric"
)

// A regionPin gives one card some access to a region. Region.pinning guards the list of them.
type regionPin struct {
	// pinned is nil if that failed, which is not tried again.
	pinned hostfabric.Pinned
	pinner hostfabric.Pinner
	access hostfabric.Access
}

func (r *Region) findPin(pinner hostfabric.Pinner, access hostfabric.Access) (_ hostfabric.Pinned, tried bool) {
	for _, p := range r.pins {
		if p.pinner == pinner && p.access == access {
			return p.pinned, true
		}
	}
	return nil, false
}

func (r *Region) addPin(pinner hostfabric.Pinner, access hostfabric.Access) hostfabric.Pinned {
	pinned, _ := pinner.Pin(r.data, access) // It has told the user.
	r.pins = append(slices.DeleteFunc(r.pins, func(p regionPin) bool { return p.pinner.Closed() }), regionPin{pinned, pinner, access})
	return pinned
}

// expose returns the region's place for a peer with the given rights, or the zero one.
func (r *Region) expose(pinner hostfabric.Pinner, rights Rights) hostfabric.Place {
	var access hostfabric.Access
	if rights&Read != 0 {
		access |= hostfabric.RemoteRead
	}
	if rights&Write != 0 {
		access |= hostfabric.RemoteWrite
	}
	r.pinning.Lock()
	defer r.pinning.Unlock()
	pinned, tried := r.findPin(pinner, access)
	if !tried && access != 0 && len(r.data) > 0 && !r.closed {
		pinned = r.addPin(pinner, access)
	}
	if pinned == nil {
		return hostfabric.Place{}
	}
	return pinned.Remote()
}

func (r *Region) unpin() {
	r.pinning.Lock()
	defer r.pinning.Unlock()
	for _, p := range r.pins {
		if p.pinned != nil {
			p.pinned.Release()
		}
	}
	r.pins = nil
}
