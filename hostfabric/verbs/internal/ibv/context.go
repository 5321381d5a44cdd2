//go:build verbs && linux && cgo

// Package ibv is a thin layer over libibverbs: it turns the calls that the driver
// needs into Go's types and errors, and decides nothing. The comments name the
// manual page on which an assumption rests.
package ibv

/*
#cgo LDFLAGS: -libverbs
#include <infiniband/verbs.h>

// It is a macro, which cgo cannot call.
static int query_port(struct ibv_context *context, uint8_t number, struct ibv_port_attr *port) {
	return ibv_query_port(context, number, port);
}
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"unsafe"
)

// check takes the result of a call that returns an errno, which some providers negate.
func check(call string, result C.int) error {
	if result == 0 {
		return nil
	}
	return os.NewSyscallError(call, syscall.Errno(max(result, -result)))
}

// failed takes errno after a call that returned NULL. Not every provider sets it.
func failed(call string, errno error) error {
	return os.NewSyscallError(call, cmp.Or(errno, error(syscall.EIO)))
}

func eachDevice(visit func(name string, device *C.struct_ibv_device)) error {
	var count C.int
	list, errno := C.ibv_get_device_list(&count)
	if list == nil {
		return failed("ibv_get_device_list", errno)
	}
	// A device that was opened stays valid without the list (ibv_get_device_list).
	defer C.ibv_free_device_list(list)
	for _, device := range unsafe.Slice(list, count) {
		visit(C.GoString(C.ibv_get_device_name(device)), device)
	}
	return nil
}

// Devices lists the devices' names.
func Devices() (names []string, err error) {
	err = eachDevice(func(name string, _ *C.struct_ibv_device) { names = append(names, name) })
	return names, err
}

// A Context is an open device.
type Context struct {
	context *C.struct_ibv_context
	// IWARP devices connect only through the RDMA connection manager.
	IWARP bool
	// Path is the device's directory in sysfs.
	Path  string
	Ports uint8
	// The device's limits. Reads is those in flight on one queue pair, either way.
	MaxCompletions, MaxSharedReceives, MaxWorks, MaxReads int
}

// Open opens a device.
func Open(name string) (*Context, error) {
	c, failure := &Context{}, errors.New("the device is gone")
	err := eachDevice(func(listed string, device *C.struct_ibv_device) {
		if listed == name {
			c.IWARP, c.Path = device.transport_type != C.IBV_TRANSPORT_IB, C.GoString(&device.ibdev_path[0])
			context, errno := C.ibv_open_device(device)
			c.context, failure = context, failed("ibv_open_device", errno)
		}
	})
	if c.context == nil {
		return nil, cmp.Or(err, failure)
	}
	var limits C.struct_ibv_device_attr
	if err := check("ibv_query_device", C.ibv_query_device(c.context, &limits)); err != nil {
		c.Close()
		return nil, err
	}
	c.Ports, c.MaxCompletions, c.MaxWorks = uint8(limits.phys_port_cnt), int(limits.max_cqe), int(limits.max_qp_wr)
	c.MaxSharedReceives, c.MaxReads = int(limits.max_srq_wr), int(min(limits.max_qp_rd_atom, limits.max_qp_init_rd_atom))
	return c, nil
}

// Close frees nothing that was made from the context (ibv_open_device), so it comes last.
func (c *Context) Close() { C.ibv_close_device(c.context) }

// A Port is a port's state.
type Port struct {
	// State is "active" if it works.
	State      string
	InfiniBand bool
	LID        uint16
	MTU        int
	// Width and Speed are the codes of the InfiniBand specification.
	Width, Speed uint8
	GIDs         []GID
}

// A GID is a valid entry of a port's table.
type GID struct {
	Index   int
	Address netip.Addr
	RoCEv1  bool
}

// maxGIDTable is the most entries that fit the 16-bit length of a request to the kernel.
const maxGIDTable = 2047

// Port asks about a port. The first has the number 1.
func (c *Context) Port(number uint8) (Port, error) {
	var attributes C.struct_ibv_port_attr
	if err := check("ibv_query_port", C.query_port(c.context, C.uint8_t(number), &attributes)); err != nil {
		return Port{}, err
	}
	p := Port{
		State:      strings.TrimPrefix(strings.ToLower(C.GoString(C.ibv_port_state_str(attributes.state))), "port_"),
		InfiniBand: attributes.link_layer != C.IBV_LINK_LAYER_ETHERNET,
		LID:        uint16(attributes.lid), MTU: 128 << attributes.active_mtu,
		Width: uint8(attributes.active_width), Speed: uint8(attributes.active_speed),
	}
	// The call leaves out the gaps, and fails unless all ports' entries fit (ibv_query_gid_table).
	table := make([]C.struct_ibv_gid_entry, min(max(int(attributes.gid_tbl_len), 256)*int(c.Ports), maxGIDTable))
	count := C.ibv_query_gid_table(c.context, &table[0], C.size_t(len(table)), 0)
	if count < 0 {
		return p, check("ibv_query_gid_table", C.int(count))
	}
	for _, entry := range table[:count] {
		if uint8(entry.port_num) == number {
			p.GIDs = append(p.GIDs, GID{int(entry.gid_index), netip.AddrFrom16(entry.gid).Unmap(), entry.gid_type == C.IBV_GID_TYPE_ROCE_V1})
		}
	}
	return p, nil
}

// EventDescriptor is readable while there is an Event. The caller makes it non-blocking.
func (c *Context) EventDescriptor() int { return int(c.context.async_fd) }

// An Event is something that happened to a device apart from any work.
type Event struct {
	Kind EventKind
	// Subject is the number of the port or queue pair.
	Subject uint32
	Text    string
}

// An EventKind is what an Event means for those who use the device.
type EventKind int

// The kinds of event.
const (
	Harmless EventKind = iota
	DeviceFailed
	PortFailed
	GIDsChanged
	QueueFailed
	// QueueDrained says that a failed queue pair takes nothing more from the shared receive queue.
	QueueDrained
)

// Event takes the next event, if there is one. It acknowledges it at once, since
// destroying its subject would wait for that (ibv_get_async_event).
func (c *Context) Event() (Event, bool) {
	var raw C.struct_ibv_async_event
	if result, errno := C.ibv_get_async_event(c.context, &raw); result != 0 {
		if errors.Is(errno, syscall.EAGAIN) || errors.Is(errno, syscall.EINTR) {
			return Event{}, false
		}
		return Event{Kind: DeviceFailed, Text: fmt.Sprint("it was removed: ", errno)}, true
	}
	defer C.ibv_ack_async_event(&raw)
	e, subject := Event{Text: C.GoString(C.ibv_event_type_str(raw.event_type))}, unsafe.Pointer(&raw.element)
	switch raw.event_type {
	case C.IBV_EVENT_DEVICE_FATAL, C.IBV_EVENT_CQ_ERR, C.IBV_EVENT_SRQ_ERR:
		e.Kind = DeviceFailed
	case C.IBV_EVENT_PORT_ERR, C.IBV_EVENT_LID_CHANGE:
		e.Kind, e.Subject = PortFailed, uint32(*(*C.int)(subject))
	case C.IBV_EVENT_GID_CHANGE:
		e.Kind, e.Subject = GIDsChanged, uint32(*(*C.int)(subject))
	case C.IBV_EVENT_QP_FATAL, C.IBV_EVENT_QP_REQ_ERR, C.IBV_EVENT_QP_ACCESS_ERR:
		e.Kind, e.Subject = QueueFailed, uint32((*(**C.struct_ibv_qp)(subject)).qp_num)
	case C.IBV_EVENT_QP_LAST_WQE_REACHED:
		e.Kind, e.Subject = QueueDrained, uint32((*(**C.struct_ibv_qp)(subject)).qp_num)
	}
	return e, true
}
