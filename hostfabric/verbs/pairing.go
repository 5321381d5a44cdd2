package verbs

import (
	"math/bits"
	"net/netip"
	"slices"
	"strings"

	"github.com/wasmlane/wasmlane/hostfabric"
)

// addresses are a port's GIDs as its peers see them. The prefix keeps InfiniBand and RoCE apart.
func (p Port) addresses() []string {
	layer := "roce/"
	if p.InfiniBand {
		layer = "ib/"
	}
	var list []string
	for _, gid := range p.GIDs {
		list = append(list, layer+gid.Address.String())
	}
	return list
}

// Offers returns an offer for each port, whose addresses are its GIDs.
func Offers(ports []Port) []hostfabric.Offer {
	var offers []hostfabric.Offer
	for _, p := range ports {
		offers = append(offers, hostfabric.Offer{Kind: Kind, Path: p.Lane(), Addresses: p.addresses(), Reason: p.Unusable})
	}
	return offers
}

// Reaching lists the lanes of the ports that may reach the turn-th offered one, the
// likeliest first, or says why there is none. Only a round trip can tell for sure.
func Reaching(ports []Port, offer hostfabric.Offer, turn int) (lanes []string, reason string) {
	closeness := map[string]int{}
	var reasons []string
	for _, p := range ports {
		if _, _, score := closest(p.addresses(), offer.Addresses); score > 0 {
			closeness[p.Lane()] = score
			lanes = append(lanes, p.Lane())
		} else if p.Unusable != "" {
			reasons = append(reasons, p.Lane()+": "+p.Unusable)
		} else {
			reasons = append(reasons, p.Lane()+": it has no address of the peer's kind")
		}
	}
	if len(lanes) == 0 {
		return nil, "at this node: " + strings.Join(reasons, "; ")
	}
	// Ports that are equally near take turns.
	lanes = slices.Concat(lanes[turn%len(lanes):], lanes[:turn%len(lanes)])
	slices.SortStableFunc(lanes, func(a, b string) int { return closeness[b] - closeness[a] })
	return lanes, ""
}

// closest picks the pair of addresses that is likeliest to be connected. The score is zero if none can be.
func closest(first, second []string) (i, j, best int) {
	for x, a := range first {
		for y, b := range second[:min(len(second), maxGIDs)] {
			if score := nearness(a, b); score > best {
				i, j, best = x, y, score
			}
		}
	}
	return i, j, best
}

func splitAddress(text string) (layer string, address netip.Addr) {
	layer, text, _ = strings.Cut(text, "/")
	address, _ = netip.ParseAddr(text) // An invalid one is near to none.
	return layer, address
}

// nearness grows with the reach of two addresses, and then with the bits that they share.
func nearness(first, second string) int {
	layerA, a := splitAddress(first)
	layerB, b := splitAddress(second)
	if layerA != layerB || !a.IsValid() || !b.IsValid() || a.Is4() != b.Is4() || reach(a) != reach(b) {
		return 0
	}
	shared, x, y := 0, a.As16(), b.As16()
	for i := range x {
		if shared += bits.LeadingZeros8(x[i] ^ y[i]); x[i] != y[i] {
			break
		}
	}
	// The second half of an InfiniBand GID is a serial number, which says nothing of the subnet.
	if layerA == "ib" && a != b {
		shared = min(shared, 64)
	}
	return 1 + 256*reach(a) + shared
}
