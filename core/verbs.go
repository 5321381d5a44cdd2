package core

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/verbs"
	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/internal/fault"
)

// Verbs overrides what a node finds out by itself about its RDMA ports.
// It counts only if Config.Lanes names "verbs".
type Verbs struct {
	// Devices names the devices to use, as in mlx5_0, or single ports, as in mlx4_0:2. The default is all.
	Devices []string
	// GIDIndex is the entry of each port's GID table to use, as in new(3). The default
	// is the RoCE v2 or InfiniBand entry that is nearest to the peer's.
	GIDIndex *int
	// TrafficClass (0 to 255) and ServiceLevel (0 to 15) mark the packets for the network's quality of service.
	TrafficClass, ServiceLevel int
}

const (
	maxGIDIndex     = 255
	maxTrafficClass = 255
	maxServiceLevel = 15
)

func (v *Verbs) settings() []setting {
	return []setting{
		{"Verbs.Devices", "VERBS_DEVICES", v.fillDevices, func() (string, bool) { return strings.Join(v.Devices, ","), len(v.Devices) > 0 }},
		scalar("Verbs.GIDIndex", "VERBS_GID_INDEX", &v.GIDIndex, func(text string) (*int, error) {
			index, err := asNumberUpTo(maxGIDIndex)(text)
			return &index, err
		}, func(index *int) string {
			if index == nil {
				return "nearest to the peer's"
			}
			return strconv.Itoa(*index)
		}),
		scalar("Verbs.TrafficClass", "VERBS_TRAFFIC_CLASS", &v.TrafficClass, asNumberUpTo(maxTrafficClass), plainly),
		scalar("Verbs.ServiceLevel", "VERBS_SERVICE_LEVEL", &v.ServiceLevel, asNumberUpTo(maxServiceLevel), plainly),
	}
}

func (v *Verbs) fillDevices(text string) error {
	if len(v.Devices) == 0 {
		v.Devices = splitList(text)
	}
	return nil
}

// settle returns a checked copy.
func (v Verbs) settle() (Verbs, error) {
	v.Devices = splitList(strings.Join(v.Devices, ","))
	check := func(name string, value, most int) error {
		if value < 0 || value > most {
			return fmt.Errorf("%s is %d, and must be from 0 to %d", name, value, most)
		}
		return nil
	}
	err := errors.Join(check("TrafficClass", v.TrafficClass, maxTrafficClass), check("ServiceLevel", v.ServiceLevel, maxServiceLevel))
	if v.GIDIndex != nil {
		v.GIDIndex = new(*v.GIDIndex)
		err = errors.Join(err, check("GIDIndex", *v.GIDIndex, maxGIDIndex))
	}
	return v, err
}

// openVerbs does nothing unless the user has asked for verbs, whose payloads are not encrypted.
func (n *Node) openVerbs() (err error) {
	if !slices.Contains(n.config.Lanes, verbs.Kind) {
		return nil
	}
	v := n.config.Verbs
	n.rdma, err = verbs.Open(
		verbs.Settings{Devices: v.Devices, GIDIndex: v.GIDIndex, TrafficClass: uint8(v.TrafficClass), ServiceLevel: uint8(v.ServiceLevel)},
		n.reactor, func(lane string, err error) { n.report(nil, errlog.Subject{Op: "pin", Lane: lane}, err) })
	return err
}

// verbsOffers is for a peer that allows the given lanes. It says why if this node does not.
func (n *Node) verbsOffers(peerLanes []string) []hostfabric.Offer {
	switch {
	case !slices.Contains(peerLanes, verbs.Kind):
		return nil
	case n.rdma == nil:
		return []hostfabric.Offer{{Kind: verbs.Kind, Path: verbs.Kind, Reason: "its settings do not allow verbs"}}
	}
	return verbs.Offers(n.rdma.Ports())
}

// chooseVerbs is choose for the turn-th RDMA port that the peer offers. Its link goes to the dialled address.
func (k *keeper) chooseVerbs(offer hostfabric.Offer, turn int) (reason string) {
	e, n := k.endpoint, k.endpoint.node
	if n.rdma == nil {
		return e.forbids(verbs.Kind)
	}
	lanes, reason := verbs.Reaching(n.rdma.Ports(), offer, turn)
	k.expected = true
	for _, lane := range lanes {
		k.routes = append(k.routes, route{n.rdma.Driver(lane, n.network), e.address})
	}
	return reason
}

// missVerbs tells a user who asked for verbs at both nodes why no port is even tried.
func (e *Endpoint) missVerbs(keepers []*keeper) {
	if e.forbids(verbs.Kind) == "" && !slices.ContainsFunc(keepers, func(k *keeper) bool { return k.path.kind == verbs.Kind }) {
		e.reportLane(verbs.Kind, errors.New("no RDMA port is usable"+e.laneReasons()))
	}
}

func (n *Node) describeVerbs() Driver {
	driver := Driver{Kind: verbs.Kind}
	if n.rdma == nil {
		return driver
	}
	for _, p := range n.rdma.Ports() {
		if p.Device == "" {
			driver.Reason = p.Unusable
			continue
		}
		var gids []string
		for _, gid := range p.GIDs {
			gids = append(gids, fmt.Sprintf("%s (GID %d)", gid.Address, gid.Index))
		}
		link := "RoCE"
		if p.InfiniBand {
			link = "InfiniBand"
		}
		driver.Devices = append(driver.Devices, Device{
			Name: fault.Printable(p.Lane()), Kind: verbs.Kind, Reason: p.Unusable, NUMANode: p.NUMANode,
			Abilities: []string{"RDMA read and write", "striping"},
			Latency:   verbs.Latency, Bandwidth: p.Bandwidth, EagerHint: verbs.EagerHint, Speed: 8 * p.Bandwidth,
			Details: map[string]string{"link": link, "addresses": strings.Join(gids, ", "), "mtu": strconv.Itoa(p.MTU)},
		})
	}
	return driver
}
