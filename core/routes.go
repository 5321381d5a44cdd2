package core

import (
	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/shm"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/sdk"
)

const maxOffers = 32

// A route is a way to connect a path.
type route struct {
	driver  hostfabric.Driver
	address string
}

// keepersFor returns a keeper for each offer that is worth trying, and rejects the others.
func (e *Endpoint) keepersFor(offers []hostfabric.Offer) []*keeper {
	var keepers []*keeper
	turns := map[string]int{}
	for _, offer := range offers {
		k := &keeper{endpoint: e, path: e.path(fault.Printable(offer.Path), fault.Printable(offer.Kind))}
		if reason := k.choose(offer, turns[offer.Kind]); reason != "" {
			e.reject(k.path, reason)
		} else {
			keepers = append(keepers, k)
			turns[offer.Kind]++
		}
	}
	e.missVerbs(keepers)
	return keepers
}

// choose finds the routes for the turn-th offer of its kind, or returns why it is not worth trying.
func (k *keeper) choose(offer hostfabric.Offer, turn int) (reason string) {
	e, n := k.endpoint, k.endpoint.node
	switch {
	case len(offer.Addresses) == 0:
		return "at the peer: " + fault.Printable(offer.Reason)
	case offer.Kind == n.network.Kind() && !e.direct:
		for _, address := range offer.Addresses {
			k.routes = append(k.routes, route{n.network, address})
		}
		return e.forbids(offer.Kind)
	case offer.Kind == sdk.KindVerbs:
		return k.chooseVerbs(offer, turn)
	case offer.Kind != shm.Kind || n.local == nil:
		return "this node has no use for such a lane"
	case !e.local:
		return "the peer is on another host"
	}
	address, ok := shm.Resolve(offer.Addresses[0], n.config.SocketDir)
	if !ok {
		return "the peer's socket is in a directory, and this node has no SocketDir"
	}
	k.routes, k.expected = []route{{n.local, address}}, true
	return ""
}
