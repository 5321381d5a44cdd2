//go:build verbs && linux && cgo

package verbs

import (
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/verbs/internal/ibv"
)

// pins is a device's registrations, which must all end before it closes.
type pins struct {
	mu  sync.Mutex
	all map[*pinned]struct{}
}

type pinned struct {
	device *device
	region ibv.Region
	once   sync.Once
}

// Pin implements hostfabric.Pinner.
func (d *device) Pin(data []byte, access hostfabric.Access) (hostfabric.Pinned, error) {
	d.life.RLock()
	defer d.life.RUnlock()
	if d.closed {
		return nil, net.ErrClosed
	}
	p, err := d.register(data, access)
	if err != nil {
		d.fabric.report(d.port.Lane(), fmt.Errorf("payloads are copied, since memory could not be pinned: %w", explainLimit(err, 0)))
		return nil, err
	}
	return p, nil
}

// Closed implements hostfabric.Pinner.
func (d *device) Closed() bool {
	d.life.RLock()
	defer d.life.RUnlock()
	return d.closed
}

func (d *device) register(data []byte, access hostfabric.Access) (*pinned, error) {
	var rights uint32
	if access&(hostfabric.LocalWrite|hostfabric.RemoteWrite) != 0 {
		rights |= ibv.LocalWrite
	}
	if access&hostfabric.RemoteRead != 0 {
		rights |= ibv.RemoteRead
	}
	if access&hostfabric.RemoteWrite != 0 {
		rights |= ibv.RemoteWrite
	}
	p := &pinned{device: d}
	if err := d.queues.Register(&p.region, data, rights); err != nil {
		return nil, err
	}
	d.pins.mu.Lock()
	defer d.pins.mu.Unlock()
	if d.pins.all == nil {
		d.pins.all = map[*pinned]struct{}{}
	}
	d.pins.all[p] = struct{}{}
	return p, nil
}

// explainLimit adds the likely cause of a want of memory, and the need if it is known.
func explainLimit(err error, need int) error {
	var limit unix.Rlimit
	if !errors.Is(err, unix.ENOMEM) && !errors.Is(err, unix.EPERM) ||
		unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return err
	}
	needed := ""
	if need > 0 {
		needed = " and a port needs " + units.BytesSize(float64(need))
	}
	return fmt.Errorf("the locked-memory limit is %s%s; raise it with `ulimit -l unlimited` (%w)", units.BytesSize(float64(limit.Cur)), needed, err)
}

func (p *pinned) Local() hostfabric.Place {
	return hostfabric.Place{Address: p.region.Address, Key: uint64(p.region.LKey)}
}

func (p *pinned) Remote() hostfabric.Place {
	return hostfabric.Place{Address: p.region.Address, Key: uint64(p.region.RKey)}
}

// Release stays listed until it is done, so that the device's close waits for it in once.
func (p *pinned) Release() {
	p.once.Do(func() {
		p.region.Close()
		list := &p.device.pins
		list.mu.Lock()
		defer list.mu.Unlock()
		delete(list.all, p)
	})
}

func (list *pins) releaseAll() {
	list.mu.Lock()
	all := list.all
	list.all = nil
	list.mu.Unlock()
	for p := range all {
		p.Release()
	}
}
