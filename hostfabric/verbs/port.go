package verbs

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
)

const (
	// Kind is the kind of this driver's lanes.
	Kind = "verbs"
	// EagerHint is the size up to which copying should cost less than pinning and a round trip.
	EagerHint = 32 << 10
	// Latency is nominal.
	Latency = 2 * time.Microsecond
)

// Settings are the user's overrides. The zero value takes every usable port.
type Settings struct {
	// Devices names devices, as in mlx5_0, or ports, as in mlx4_0:2.
	Devices []string
	// GIDIndex, if set, is the only entry of each port's GID table that is used.
	GIDIndex                   *int
	TrafficClass, ServiceLevel uint8
}

// A Fabric is one node's RDMA ports. It is safe for concurrent use.
type Fabric interface {
	// Ports lists every port. If there is none, it lists one that says why.
	Ports() []Port
	// Driver makes lanes on the port whose Lane is lane. It dials and listens by network.
	Driver(lane string, network hostfabric.Driver) hostfabric.Driver
}

// A Port is one port of a device.
type Port struct {
	Device string
	Number uint8
	// Unusable, if set, says why it makes no lanes.
	Unusable string
	// InfiniBand is false for RoCE.
	InfiniBand bool
	LID        uint16
	// GIDs are those worth using, the best first.
	GIDs []GID
	// MTU is in bytes, Bandwidth in bytes a second, and NUMANode negative if unknown.
	MTU       int
	Bandwidth uint64
	NUMANode  int
}

// Lane returns the name of the port's lanes.
func (p Port) Lane() string {
	switch {
	case p.Device == "":
		return Kind
	case p.Number <= 1:
		return Kind + "/" + p.Device
	}
	return fmt.Sprintf("%s/%s:%d", Kind, p.Device, p.Number)
}

// A GID is an entry of a port's table of addresses.
type GID struct {
	Index   int
	Address netip.Addr
	// RoCEv1 frames cross no router, and are used only if the user asks for the index.
	RoCEv1 bool
}

// unassigned reports whether g is only a subnet's prefix, as InfiniBand ports fill their tables with.
func (g GID) unassigned() bool {
	address := g.Address.As16()
	return [8]byte(address[8:]) == [8]byte{}
}

// maxGIDs bounds what a port tells its peers. One with many containers' addresses has hundreds.
const maxGIDs = 8

// judge fills in p.GIDs from its whole table, or else p.Unusable.
func (s Settings) judge(p *Port, table []GID) {
	named := func(name string) bool {
		return strings.EqualFold(name, p.Device) || strings.EqualFold(name, fmt.Sprintf("%s:%d", p.Device, p.Number))
	}
	switch {
	case len(s.Devices) > 0 && !slices.ContainsFunc(s.Devices, named):
		p.Unusable = "the settings name only " + strings.Join(s.Devices, ", ")
	case p.Unusable != "":
	case s.GIDIndex != nil:
		if p.GIDs = slices.DeleteFunc(table, func(g GID) bool { return g.Index != *s.GIDIndex }); len(p.GIDs) == 0 {
			p.Unusable = fmt.Sprintf("its GID table has no entry %d, which the settings name", *s.GIDIndex)
		}
	default:
		table = slices.DeleteFunc(table, func(g GID) bool { return g.RoCEv1 || g.unassigned() })
		slices.SortStableFunc(table, func(a, b GID) int { return reach(b.Address) - reach(a.Address) })
		if p.GIDs = table[:min(len(table), maxGIDs)]; len(p.GIDs) == 0 {
			p.Unusable = "it has no RoCE v2 GID; give its network interface an IP address"
		}
	}
}

// reach ranks an address by how likely it is to be routed.
func reach(address netip.Addr) int {
	switch {
	case address.IsLinkLocalUnicast():
		return 0
	case address.Is4():
		return 2
	}
	return 1
}
