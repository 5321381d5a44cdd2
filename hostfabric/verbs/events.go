//go:build verbs && linux && cgo

package verbs

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wasmlane/wasmlane/hostfabric/verbs/internal/ibv"
)

// notices is how a device's sleeping lanes hear of completions. device.mu guards it.
//
// No wake is lost: a lane that goes to sleep asks for a notice and then polls, and
// each notice asks for the next. The exception is while some lane is being read, whose
// reader serves all; an interrupt for each of its messages would only slow it down.
// That reader asks again when it sleeps, and a timer covers one who never does.
type notices struct {
	watching, asked bool
	// read says that a lane was read since the last notice was due.
	read  bool
	timer *time.Timer
}

const readerPatience = time.Millisecond

func (d *device) watch() error {
	d.watching = true
	for fd, ready := range map[int]func(uint32){d.queues.NoticeDescriptor(): d.onNotice, d.context.EventDescriptor(): d.onEvent} {
		if err := unix.SetNonblock(fd, true); err != nil {
			return err
		}
		if err := d.fabric.reactor.Watch(fd, unix.EPOLLIN, ready); err != nil {
			return err
		}
	}
	return nil
}

func (d *device) unwatchLocked() {
	if d.watching {
		d.watching = false
		d.fabric.reactor.Forget(d.queues.NoticeDescriptor())
		d.fabric.reactor.Forget(d.context.EventDescriptor())
	}
	if d.timer != nil {
		d.timer.Stop()
	}
}

// listenLocked makes sure that every completion from here on is polled.
func (d *device) listenLocked() {
	d.read = false
	if !d.asked && d.watching {
		d.asked = true
		if err := d.queues.AskForNotice(); err != nil {
			d.failLocked(err)
		}
		d.pollLocked()
	}
}

func (d *device) onNotice(uint32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.watching && d.queues.TakeNotice() {
		d.asked = false
		d.listenOrDeferLocked()
	}
}

func (d *device) listenOrDeferLocked() {
	if !d.read {
		d.listenLocked()
		return
	}
	d.read = false
	d.pollLocked()
	if d.timer == nil {
		d.timer = time.AfterFunc(readerPatience, d.onTimer)
	} else {
		d.timer.Reset(readerPatience)
	}
}

func (d *device) onTimer() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.watching && !d.asked {
		d.listenOrDeferLocked()
	}
}

func (d *device) onEvent(uint32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.takeEventsLocked()
}

func (d *device) takeEventsLocked() {
	for d.watching {
		event, ok := d.context.Event()
		if !ok {
			return
		}
		q, ourPort := d.lanes[event.Subject], event.Subject == uint32(d.port.Number)
		switch {
		case event.Kind == ibv.DeviceFailed:
			// The descriptors of a removed device stay readable for ever.
			d.unwatchLocked()
			d.failLocked(fmt.Errorf("device %s failed: %s", d.port.Device, event.Text))
		case event.Kind == ibv.PortFailed && ourPort:
			d.failLocked(fmt.Errorf("the port of %s went down or changed: %s", d.port.Device, event.Text))
		case event.Kind == ibv.GIDsChanged && ourPort:
			d.checkGIDsLocked()
		case event.Kind == ibv.QueueFailed && q != nil:
			q.failLocked(errors.New(event.Text))
		case event.Kind == ibv.QueueDrained && q != nil:
			q.drained = true
		}
	}
}

func (d *device) checkGIDsLocked() {
	state, _ := d.context.Port(d.port.Number) // Then it has no GIDs.
	for _, q := range d.lanes {
		if q.gid.Address.IsValid() && !slices.Contains(state.GIDs, ibv.GID(q.gid)) {
			q.failLocked(fmt.Errorf("%s lost the address %s", d.port.Device, q.gid.Address))
		}
	}
}
