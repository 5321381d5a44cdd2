//go:build verbs && linux && cgo

package verbs

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/fabrictest"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
	"github.com/wasmlane/wasmlane/hostfabric/tcp"
	"github.com/wasmlane/wasmlane/hostfabric/verbs/internal/ibv"
	"github.com/wasmlane/wasmlane/internal/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// firstPort returns the driver of a port, which must have closed by the end of the test.
func firstPort(t *testing.T) (*fabric, hostfabric.Driver) {
	reactor, err := socket.NewReactor()
	must(t, err)
	opened, err := Open(Settings{}, reactor, func(_ string, err error) { t.Error(err) })
	must(t, err)
	f, port := opened.(*fabric), opened.Ports()[0]
	if port.Unusable != "" {
		t.Fatalf("%s; `make test-verbs` runs these tests in a guest that has devices", port.Unusable)
	}
	t.Cleanup(func() {
		if must(t, reactor.Close()); len(f.devices) != 0 {
			t.Errorf("a device is open without lanes")
		}
	})
	return f, f.Driver(port.Lane(), tcp.New(reactor))
}

func TestConformance(t *testing.T) {
	_, driver := firstPort(t)
	fabrictest.Run(t, driver, "127.0.0.1:0", hostfabric.Options{})
}

func TestUnreadLanesHoldNoSharedBuffer(t *testing.T) {
	_, driver := firstPort(t)
	frame := hostfabric.Frame{Head: make([]byte, slotSize-4)}
	// Together they are sent more than the shared receive queue holds, at once and with no reader.
	var readers []*fabrictest.End
	for range 2 * receiveSlots / window {
		from, to := fabrictest.Connect(t, driver, "127.0.0.1:0", hostfabric.Options{})
		for range window {
			must(t, from.Send(frame))
		}
		if _, err := from.Post([]hostfabric.Frame{frame}, false); !errors.Is(err, hostfabric.ErrFull) {
			t.Fatalf("a send past the credit: %v", err)
		}
		readers = append(readers, to)
	}
	for _, to := range readers {
		for range window {
			got, err := to.Receive()
			if must(t, err); len(got) != len(frame.Head) {
				t.Fatalf("a frame of %d bytes", len(got))
			}
		}
	}
}

func TestClosedLanesGiveBackWhatTheyShared(t *testing.T) {
	f, driver := firstPort(t)
	kept, _ := fabrictest.Connect(t, driver, "127.0.0.1:0", hostfabric.Options{})
	for range 20 {
		from, to := fabrictest.Connect(t, driver, "127.0.0.1:0", hostfabric.Options{})
		must(t, from.Send(hostfabric.Frame{Head: make([]byte, hostfabric.MaxFrame)}))
		to.Hangup()
		_, _ = from.Post([]hostfabric.Frame{{Head: make([]byte, hostfabric.MaxFrame)}}, false) // It may have heard already.
		from.Hangup()
	}
	d := kept.Lane.(*lane).Mover.(*queue).device
	d.mu.Lock()
	defer d.mu.Unlock()
	if slots := (len(d.slabs) - 2) * slabSlots; d.room != d.fullRoom || len(d.free) != slots || len(d.lanes) != 2 || len(f.devices) != 1 {
		t.Errorf("room %d of %d, %d of %d slots, %d lanes", d.room, d.fullRoom, len(d.free), slots, len(d.lanes))
	}
}

func TestPortsWithDifferentMTUsTakeTheSmaller(t *testing.T) {
	f, _ := firstPort(t)
	var queues [2]*queue
	var reads, writes [2]*os.File
	var err error
	for i := range queues {
		reads[i], writes[i], err = os.Pipe()
		must(t, err)
		defer reads[i].Close()
		defer writes[i].Close()
	}
	var connecting errgroup.Group
	for i, mtu := range []int{4096, 512} {
		d, port, err := f.acquire(f.Ports()[0].Lane())
		must(t, err)
		queues[i], err = d.newQueue()
		must(t, err)
		defer queues[i].Close()
		port.MTU = mtu
		connecting.Go(func() error {
			_, err := queues[i].connect(&talk{json.NewEncoder(writes[i]), json.NewDecoder(reads[1-i])}, port)
			return err
		})
	}
	must(t, connecting.Wait())
	// A device refuses packets that do not have its path's size.
	for i, from := range queues {
		_, err := from.Write(make([]byte, slotSize), nil)
		must(t, err)
		for got, deadline := 0, time.Now().Add(time.Minute); got != slotSize; {
			if got, err = queues[1-i].Read(make([]byte, slotSize), nil); err != nil || time.Now().After(deadline) {
				t.Fatalf("read %d bytes: %v", got, err)
			}
		}
	}
}

func TestOnlyWhatPeersReachHasARandomAddress(t *testing.T) {
	_, driver := firstPort(t)
	end, _ := fabrictest.Connect(t, driver, "127.0.0.1:0", hostfabric.Options{})
	data := make([]byte, 4<<10)
	for access, own := range map[hostfabric.Access]bool{hostfabric.LocalWrite: true, hostfabric.RemoteRead: false} {
		pinned, err := end.Lane.(hostfabric.Mover).Pinner().Pin(data, access)
		must(t, err)
		if address := pinned.Local().Address; (address == uint64(reflect.ValueOf(data).Pointer())) != own {
			t.Errorf("with access %d, %p has the address %#x", access, data, address)
		}
		pinned.Release()
	}
}

func TestSendsThatSayNothingAreAViolation(t *testing.T) {
	_, driver := firstPort(t)
	from, to := fabrictest.Connect(t, driver, "127.0.0.1:0", hostfabric.Options{})
	q := from.Lane.(*lane).Mover.(*queue)
	q.device.mu.Lock()
	q.addLocked(ibv.Send, work{})
	q.postLocked()
	q.device.mu.Unlock()
	if _, err := to.Receive(); !errors.Is(err, fault.ErrProtocol) {
		t.Fatal(err)
	}
}
