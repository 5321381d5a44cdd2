package tcp

import (
	"net"
	"slices"

	"github.com/wasmlane/wasmlane/hostfabric"
)

// A rail is a network interface that is up, and its addresses.
type rail struct {
	name string
	ips  []net.IP
}

// rails lists what it can: an interface that is left out costs only a lane or a name.
func rails() []rail {
	var list []rail
	interfaces, _ := net.Interfaces()
	for _, device := range interfaces {
		if device.Flags&net.FlagUp == 0 {
			continue
		}
		r := rail{name: Kind + "/" + device.Name}
		addresses, _ := device.Addrs()
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok {
				r.ips = append(r.ips, network.IP)
			}
		}
		list = append(list, r)
	}
	return list
}

// Name returns "tcp/" and the interface that holds conn's local address.
func (*Driver) Name(conn net.Conn) string {
	local := conn.LocalAddr().(*net.TCPAddr).IP
	if local.IsLoopback() {
		return Kind + "/lo"
	}
	for _, r := range rails() {
		if slices.ContainsFunc(r.ips, local.Equal) {
			return r.name
		}
	}
	return Kind + "/" + local.String()
}

// Offers returns a path for each interface that the listener covers. A peer on
// this host gains nothing from them, and is offered none.
func (*Driver) Offers(listener net.Addr, via net.Conn) []hostfabric.Offer {
	bound := listener.(*net.TCPAddr)
	local, remote := via.LocalAddr().(*net.TCPAddr).IP, via.RemoteAddr().(*net.TCPAddr).IP
	if local.IsLoopback() || local.Equal(remote) {
		return nil
	}
	var offers []hostfabric.Offer
	for _, r := range rails() {
		offer := hostfabric.Offer{Kind: Kind, Path: r.name}
		for _, ip := range r.ips {
			if ip.IsGlobalUnicast() && (bound.IP.IsUnspecified() || bound.IP.Equal(ip)) {
				offer.Addresses = append(offer.Addresses, (&net.TCPAddr{IP: ip, Port: bound.Port}).String())
			}
		}
		if len(offer.Addresses) > 0 {
			offers = append(offers, offer)
		}
	}
	return offers
}
