//go:build verbs && linux && cgo

package verbs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
	"github.com/wasmlane/wasmlane/hostfabric/verbs/internal/ibv"
)

// surveyLife is how long a list of ports serves: each device must be opened for it.
const surveyLife = 500 * time.Millisecond

type fabric struct {
	settings Settings
	reactor  *socket.Reactor
	report   func(lane string, err error)

	missedDrain atomic.Bool

	surveying sync.Mutex
	ports     []Port
	surveyed  time.Time

	mu      sync.Mutex
	devices map[string]*device // by lane
}

// Open returns the node's fabric, which holds nothing while it has no lane. It
// calls report, which must not block, when memory cannot be pinned for a move.
func Open(settings Settings, reactor *socket.Reactor, report func(lane string, err error)) (Fabric, error) {
	return &fabric{settings: settings, reactor: reactor, report: report, devices: map[string]*device{}}, nil
}

func (f *fabric) Driver(lane string, network hostfabric.Driver) hostfabric.Driver {
	return &driver{Driver: network, fabric: f, lane: lane}
}

func (f *fabric) Ports() []Port {
	f.surveying.Lock()
	defer f.surveying.Unlock()
	if time.Since(f.surveyed) > surveyLife {
		f.ports, f.surveyed = f.survey(), time.Now()
	}
	return f.ports
}

func (f *fabric) survey() (ports []Port) {
	names, err := ibv.Devices()
	if err != nil && !errors.Is(err, syscall.ENOSYS) {
		return []Port{{Unusable: err.Error(), NUMANode: -1}}
	}
	if len(names) == 0 {
		return []Port{{Unusable: "there is no RDMA device; check `ibv_devices`, and in a container that /dev/infiniband is passed in", NUMANode: -1}}
	}
	slices.Sort(names)
	for _, name := range names {
		context, err := ibv.Open(name)
		if err != nil {
			ports = append(ports, Port{Device: name, Unusable: err.Error(), NUMANode: -1})
			continue
		}
		for number := range context.Ports {
			ports = append(ports, f.describe(context, name, number+1))
		}
		context.Close()
	}
	return ports
}

// The codes of ibv_query_port, and what they mean: wires, and the megabits of data that each carries in a second.
var (
	widths = map[uint8]uint64{1: 1, 2: 4, 4: 8, 8: 12, 16: 2}
	speeds = map[uint8]uint64{1: 2_000, 2: 4_000, 4: 8_000, 8: 10_000, 16: 13_640, 32: 25_000, 64: 50_000, 128: 100_000}
)

func (f *fabric) describe(context *ibv.Context, name string, number uint8) Port {
	state, err := context.Port(number)
	p := Port{
		Device: name, Number: number, InfiniBand: state.InfiniBand, LID: state.LID, MTU: state.MTU,
		Bandwidth: widths[state.Width] * speeds[state.Speed] * 1e6 / 8, NUMANode: -1,
	}
	// A device that is only software has no such file.
	text, _ := os.ReadFile(filepath.Join(context.Path, "device", "numa_node"))
	if node, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		p.NUMANode = node
	}
	switch {
	case err != nil:
		p.Unusable = err.Error()
	case context.IWARP:
		p.Unusable = "it is neither InfiniBand nor RoCE"
	case context.MaxSharedReceives < receiveSlots || context.MaxWorks < queueDepth || context.MaxReads == 0:
		p.Unusable = "it lacks a shared receive queue or RDMA reads"
	case state.State != "active":
		p.Unusable = fmt.Sprintf("the port is %s, not active", state.State)
	}
	table := make([]GID, len(state.GIDs))
	for i, gid := range state.GIDs {
		table[i] = GID(gid)
	}
	f.settings.judge(&p, table)
	return p
}

// acquire returns the open device for a lane, with its port as it is now. The caller must release it.
func (f *fabric) acquire(lane string) (*device, Port, error) {
	ports := f.Ports()
	i := slices.IndexFunc(ports, func(p Port) bool { return p.Lane() == lane })
	if i < 0 {
		return nil, Port{}, errors.New("the device is gone")
	}
	if ports[i].Unusable != "" {
		return nil, Port{}, errors.New(ports[i].Unusable)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	d := f.devices[lane]
	if d == nil || d.broken() {
		var err error
		if d, err = openDevice(f, ports[i]); err != nil {
			return nil, Port{}, err
		}
		f.devices[lane] = d
	}
	port := f.describe(d.context, d.port.Device, d.port.Number)
	if d.users++; port.Unusable != "" {
		f.releaseLocked(d)
		return nil, Port{}, errors.New(port.Unusable)
	}
	return d, port, nil
}

func (f *fabric) release(d *device) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.releaseLocked(d)
}

// releaseLocked closes a device that has no lane. The kernel may be waiting for that to remove it.
func (f *fabric) releaseLocked(d *device) {
	if d.users--; d.users == 0 {
		if f.devices[d.port.Lane()] == d {
			delete(f.devices, d.port.Lane())
		}
		d.close()
	}
}
