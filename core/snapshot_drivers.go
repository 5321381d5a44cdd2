package core

import (
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric/shm"
	"github.com/wasmlane/wasmlane/hostfabric/tcp"
	"github.com/wasmlane/wasmlane/sdk"
)

// A Driver makes the lanes of one kind.
type Driver struct {
	Kind string `json:"kind"`
	// Reason says why this node can have no such lane. It is empty if it can.
	Reason  string   `json:"reason"`
	Devices []Device `json:"devices"`
}

// A Device is what a lane can leave by: a network interface, an RDMA port, or memory.
type Device struct {
	// Name is that of the lanes on it, such as "tcp/eth0".
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Reason says why it is unusable. It is empty if it is usable.
	Reason string `json:"reason"`
	// Local says that it reaches only this host.
	Local bool `json:"local"`
	// Abilities are in words, such as "encryption".
	Abilities []string `json:"abilities"`
	// Latency (one way), Bandwidth (bytes a second) and EagerHint are the nominal costs that a policy sees.
	Latency   time.Duration `json:"latency_ns"`
	Bandwidth uint64        `json:"bandwidth"`
	EagerHint uint64        `json:"eager_hint"`
	// Speed is the link's in bits a second, or zero if that is unknown.
	Speed uint64 `json:"speed_bits"`
	// NUMANode is -1 if the device belongs to none, or that is unknown.
	NUMANode int `json:"numa_node"`
	// Details hold what only some kinds have, such as "addresses".
	Details map[string]string `json:"details"`
}

// describeDrivers lists every driver, also those that the settings or the platform rule out.
func (n *Node) describeDrivers() []Driver {
	drivers := []Driver{n.describeSHM(), {Kind: sdk.KindTCP, Devices: interfaces.list()}, n.describeVerbs()}
	for i := range drivers {
		if d := &drivers[i]; d.Reason == "" && omits(n.config.Lanes, d.Kind) {
			d.Reason = "this node's settings do not allow " + d.Kind
		}
	}
	return drivers
}

func (n *Node) describeSHM() Driver {
	if n.local == nil {
		return Driver{Kind: sdk.KindSHM, Reason: "shared memory needs Linux"}
	}
	memory := Device{
		Name: sdk.KindSHM, Kind: sdk.KindSHM, Local: true, NUMANode: -1,
		Abilities: []string{"zero-copy loans", "mapped regions", "notices a peer's death at once"},
		Latency:   shm.Latency, Bandwidth: shm.Bandwidth, EagerHint: shm.EagerHint,
		Details: map[string]string{"socket": "in the abstract namespace"},
	}
	if n.config.SocketDir != "" {
		memory.Details["socket"] = "in " + n.config.SocketDir
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	memory.Reason = n.localFailure
	return Driver{Kind: sdk.KindSHM, Devices: []Device{memory}}
}

// interfaces spares a snapshot the system calls: there are several for each, and a container host has hundreds.
var interfaces = deviceCache{find: findInterfaces}

const devicesKeptFor = 5 * time.Second

type deviceCache struct {
	find func() []Device

	mu      sync.Mutex
	devices []Device
	found   time.Time
}

func (c *deviceCache) list() []Device {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.found).Abs() > devicesKeptFor {
		c.devices, c.found = c.find(), time.Now()
	}
	devices := slices.Clone(c.devices)
	for i, d := range devices {
		devices[i].Abilities, devices[i].Details = slices.Clone(d.Abilities), maps.Clone(d.Details)
	}
	return devices
}

// findInterfaces lists what it can.
func findInterfaces() (devices []Device) {
	list, _ := net.Interfaces()
	for _, link := range list {
		d := Device{
			Name: sdk.KindTCP + "/" + link.Name, Kind: sdk.KindTCP,
			Abilities: []string{"encryption", "striping"},
			Latency:   tcp.Latency, Bandwidth: tcp.Bandwidth, EagerHint: tcp.EagerHint,
			Speed:    uint64(max(interfaceNumber(link, "speed"), 0)) * 1e6,
			NUMANode: interfaceNumber(link, "device/numa_node"),
		}
		if link.Flags&net.FlagLoopback != 0 {
			d.Name, d.Local = sdk.KindTCP+"/lo", true
		}
		var ips []string
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok && (network.IP.IsGlobalUnicast() || network.IP.IsLoopback()) {
				ips = append(ips, network.IP.String())
			}
		}
		d.Details = map[string]string{"addresses": strings.Join(ips, " "), "mtu": strconv.Itoa(link.MTU)}
		switch {
		case link.Flags&net.FlagUp == 0:
			d.Reason = "the interface is down"
		case len(ips) == 0:
			d.Reason = "the interface has no address"
		case link.Flags&(net.FlagRunning|net.FlagLoopback) == 0:
			d.Reason = "the interface has no carrier"
		}
		devices = append(devices, d)
	}
	return devices
}

// interfaceNumber returns one of Linux's figures for an interface, or -1.
func interfaceNumber(link net.Interface, file string) int {
	text, _ := os.ReadFile(filepath.Join("/sys/class/net", link.Name, file))
	number, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return -1
	}
	return number
}
