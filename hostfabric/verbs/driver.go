//go:build verbs && linux && cgo

package verbs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/tcp"
	"github.com/wasmlane/wasmlane/hostfabric/verbs/internal/ibv"
	"github.com/wasmlane/wasmlane/internal/fault"
)

const (
	chunkSize = 1 << 20
	maxReads  = 16
	// proofLimit is past the time in which a device gives up by itself.
	proofLimit = 3 * time.Second
	maxTalk    = 16 << 10
)

// A driver makes the lanes of one port, from the links of the driver inside it.
type driver struct {
	hostfabric.Driver
	fabric *fabric
	lane   string
}

func (*driver) Kind() string { return Kind }

func (d *driver) Name(net.Conn) string { return d.lane }

func (*driver) Offers(net.Addr, net.Conn) []hostfabric.Offer { return nil }

// A lane is a queue cut into frames.
type lane struct {
	hostfabric.Lane
	hostfabric.Mover
	info hostfabric.Info
}

func (l *lane) Info() hostfabric.Info { return l.info }

func (d *driver) Open(link *hostfabric.Link, options hostfabric.Options) (hostfabric.Lane, error) {
	if options.Unusable != "" {
		return nil, errors.New(options.Unusable)
	}
	talk := &talk{json.NewEncoder(link.TLS), json.NewDecoder(io.LimitReader(link.TLS, maxTalk))}
	device, port, err := d.fabric.acquire(d.lane)
	var q *queue
	if err == nil {
		if q, err = device.newQueue(); err != nil {
			d.fabric.release(device)
		}
	}
	if err != nil {
		_, err = talk.trade(card{}, err)
		return nil, err
	}
	bandwidth, err := q.connect(talk, port)
	if err != nil {
		q.Close()
		return nil, err
	}
	link.Conn.Close()
	device.mu.Lock()
	q.wake = options.Wake
	device.mu.Unlock()
	return &lane{Lane: tcp.NewLane(q, nil, hostfabric.Options{}), Mover: q, info: hostfabric.Info{
		Coalesce: true, Chunk: chunkSize, EagerHint: EagerHint, Latency: Latency, Bandwidth: bandwidth,
		NUMANode: max(port.NUMANode, 0), HasNUMANode: port.NUMANode >= 0,
	}}, nil
}

// A card is what one side tells the other at each step. After the first only Failure is set.
type card struct {
	Failure   string           `json:"failure,omitempty"`
	Addresses []string         `json:"addresses,omitempty"`
	LID       uint16           `json:"lid,omitempty"`
	MTU       int              `json:"mtu,omitempty"`
	Reads     int              `json:"reads,omitempty"`
	Bandwidth uint64           `json:"bandwidth,omitempty"`
	Queue     uint32           `json:"queue,omitempty"`
	Sequence  uint32           `json:"sequence,omitempty"`
	Probe     hostfabric.Place `json:"probe,omitzero"`
}

type talk struct {
	out *json.Encoder
	in  *json.Decoder
}

// trade tells the peer how a step went here, and returns its card or either side's failure.
func (t *talk) trade(ours card, failure error) (theirs card, err error) {
	if failure != nil {
		ours = card{Failure: failure.Error()}
	}
	if err = cmp.Or(t.out.Encode(ours), t.in.Decode(&theirs)); theirs.Failure != "" {
		err = errors.New("at the peer: " + fault.Printable(theirs.Failure))
	}
	return theirs, cmp.Or(failure, err)
}

// connect returns the path's bandwidth, once both sides have read from the other.
func (q *queue) connect(t *talk, port Port) (uint64, error) {
	d := q.device
	ours := card{
		Addresses: port.addresses(), LID: port.LID, MTU: port.MTU, Reads: min(d.context.MaxReads, maxReads), Bandwidth: port.Bandwidth,
		Queue: q.pair.Number, Sequence: rand.Uint32(), Probe: d.probe,
	}
	theirs, err := t.trade(ours, nil)
	if err != nil {
		return 0, err
	}
	gid, path, err := choosePath(port, ours, theirs)
	if err == nil {
		path.TrafficClass, path.ServiceLevel = d.fabric.settings.TrafficClass, d.fabric.settings.ServiceLevel
		err = q.pair.Connect(path)
	}
	if err != nil {
		err = fmt.Errorf("from %s to %s: %w", gid.Address, path.PeerGID, err)
	}
	// Neither side sends before the other can receive.
	if _, err = t.trade(card{}, err); err != nil {
		return 0, err
	}
	if err = q.prove(gid, theirs.Probe); err != nil {
		err = fmt.Errorf("no round trip from %s (GID %d of %s) to %s: %w", gid.Address, gid.Index, port.Device, path.PeerGID, err)
	}
	_, err = t.trade(card{}, err)
	return min(ours.Bandwidth, theirs.Bandwidth), err
}

// choosePath gives both sides the same answer.
func choosePath(port Port, ours, theirs card) (GID, ibv.Path, error) {
	theirs.Addresses = theirs.Addresses[:min(len(theirs.Addresses), maxGIDs)]
	i, j, score := closest(ours.Addresses, theirs.Addresses)
	if slices.Compare(ours.Addresses, theirs.Addresses) > 0 {
		j, i, score = closest(theirs.Addresses, ours.Addresses)
	}
	path := ibv.Path{
		Port: port.Number, GIDIndex: port.GIDs[i].Index, MTU: min(ours.MTU, theirs.MTU), Reads: min(ours.Reads, theirs.Reads),
		PeerLID: theirs.LID, PeerQueue: theirs.Queue, Sequence: ours.Sequence, PeerSequence: theirs.Sequence,
	}
	if score == 0 || path.MTU < 256 || path.Reads < 1 {
		return port.GIDs[i], path, fmt.Errorf("the peer's port, with the addresses %q, is of another kind", theirs.Addresses)
	}
	_, path.PeerGID = splitAddress(theirs.Addresses[j])
	return port.GIDs[i], path, nil
}

func (q *queue) prove(gid GID, probe hostfabric.Place) error {
	q.device.mu.Lock()
	defer q.device.mu.Unlock()
	q.gid, q.peerProbe = gid, probe
	if !q.awaitLocked(proofLimit, func() bool { return q.hasRoomLocked(1) }) {
		return errors.New("the device's queues stay full")
	}
	q.confirmLocked()
	q.postLocked()
	if !q.awaitLocked(proofLimit, func() bool { return q.failure != nil || q.retired == q.posted }) {
		q.failLocked(fmt.Errorf("no answer in %v", proofLimit))
	}
	return q.failure
}
