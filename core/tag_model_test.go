package core

import (
	"context"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/wasmlane/wasmlane/hostfabric/memory"
)

const anyPeer = -1

type modelMessage struct {
	peer    int
	tag     uint64
	data    []byte
	request *Request
}

func (m *modelMessage) large() bool { return len(m.data) > 64<<10 }

type modelReceive struct {
	peer      int
	tag, mask uint64
	room      []byte
	request   *Request
}

func (r *modelReceive) matches(m *modelMessage) bool {
	return (r.tag^m.tag)&r.mask == 0 && (r.peer == anyPeer || r.peer == m.peer)
}

// A tagModel drives a node, and keeps the two plain lists that say what it must do.
type tagModel struct {
	node       *Node
	out, in    []*Endpoint
	gone       map[int]bool
	sent       uint64
	posted     []*modelReceive
	unexpected []*modelMessage
}

type tagSource interface {
	StartRecvTag(tag, mask uint64, dst ...[]byte) *Request
	PeekTag(tag, mask uint64) (Status, bool)
	ProbeTag(ctx context.Context, tag, mask uint64) (Status, error)
}

func TestTagMatchingFollowsTheModel(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			t.Cleanup(func() { time.Sleep(time.Minute) }) // Closed sockets linger.
			config := Config{network: &memory.Network{}, Spinners: -1, Encryption: EncryptNever}
			m, client := &tagModel{node: openNode(t, config), gone: map[int]bool{}}, openNode(t, config)
			address, err := m.node.Listen("server:1")
			must(t, err)
			for range 3 {
				m.out = append(m.out, dial(t, client, address))
			}
			m.in = m.node.Endpoints()
			actions := []func(*rapid.T){m.send, m.send, m.send, m.send, m.post, m.post, m.post, m.probe, m.cancelReceive, m.cancelSend}
			for range rapid.IntRange(40, 150).Draw(t, "steps") {
				if rapid.IntRange(0, 99).Draw(t, "departure") == 57 {
					m.depart(t)
				}
				rapid.SampledFrom(actions).Draw(t, "action")(t)
				m.check(t)
			}
			for len(m.unexpected) > 0 {
				m.start(t, &modelReceive{peer: anyPeer, mask: AnyTag})
			}
			if status, found := m.node.PeekTag(0, AnyTag); found {
				t.Fatalf("a message is left: %+v", status)
			}
		})
	})
}

var modelTags = rapid.SampledFrom([]uint64{0, 1, 2, 3, 5, 1 << 63, 1<<63 | 1})

func (m *tagModel) send(t *rapid.T) {
	m.sent++
	size := rapid.SampledFrom([]int{8, 25, 0, 3000, 64<<10 + 1}).Draw(t, "size")
	msg := &modelMessage{peer: rapid.IntRange(0, 2).Draw(t, "sender"), tag: modelTags.Draw(t, "tag"), data: payload(m.sent, size)}
	if m.gone[msg.peer] {
		return
	}
	msg.request = m.out[msg.peer].StartSendTag(soon(t), msg.tag, msg.data)
	must(t, m.out[msg.peer].session.Flush(soon(t)))
	if i := slices.IndexFunc(m.posted, func(r *modelReceive) bool { return r.matches(msg) }); i >= 0 {
		m.wantMatch(t, take(&m.posted, i), msg)
	} else {
		m.unexpected = append(m.unexpected, msg)
	}
}

func take[T any](list *[]T, i int) T {
	value := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return value
}

func drawReceive(t *rapid.T) *modelReceive {
	return &modelReceive{
		peer: rapid.IntRange(anyPeer, 2).Draw(t, "source"), tag: modelTags.Draw(t, "tag"),
		mask: rapid.SampledFrom([]uint64{ExactTag, ExactTag, 3, 1, 1 << 63, AnyTag}).Draw(t, "mask"),
	}
}

func (m *tagModel) source(peer int) tagSource {
	if peer == anyPeer {
		return m.node
	}
	return m.in[peer]
}

func (m *tagModel) post(t *rapid.T) { m.start(t, drawReceive(t)) }

func (m *tagModel) start(t *rapid.T, r *modelReceive) {
	r.room = make([]byte, 64<<10+1)
	r.request = m.source(r.peer).StartRecvTag(r.tag, r.mask, r.room)
	if i := slices.IndexFunc(m.unexpected, r.matches); i >= 0 {
		m.wantMatch(t, r, take(&m.unexpected, i))
	} else if m.gone[r.peer] {
		wantError(t, WaitAll(soon(t), r.request), "receive tag", ErrPeerClosed)
	} else {
		m.posted = append(m.posted, r)
	}
}

func (m *tagModel) status(msg *modelMessage) Status {
	return Status{m.in[msg.peer], msg.tag, len(msg.data)}
}

func (m *tagModel) wantMatch(t *rapid.T, r *modelReceive, msg *modelMessage) {
	status, err := r.request.Wait(soon(t))
	if must(t, same(err, r.room[:status.Size], msg.data)); status != m.status(msg) {
		t.Fatalf("received %+v, want %+v", status, m.status(msg))
	}
	must(t, WaitAll(soon(t), msg.request))
}

func (m *tagModel) probe(t *rapid.T) {
	r, want := drawReceive(t), Status{}
	i := slices.IndexFunc(m.unexpected, r.matches)
	if i >= 0 {
		want = m.status(m.unexpected[i])
	}
	peeked, found := m.source(r.peer).PeekTag(r.tag, r.mask)
	probed, err := m.source(r.peer).ProbeTag(within(t, time.Millisecond), r.tag, r.mask)
	if peeked != want || probed != want || found != (i >= 0) || found != (err == nil) {
		t.Fatalf("peeked %+v, probed %+v with %v, want %+v", peeked, probed, err, want)
	}
}

func (m *tagModel) cancelReceive(t *rapid.T) {
	if len(m.posted) > 0 {
		r := take(&m.posted, rapid.IntRange(0, len(m.posted)-1).Draw(t, "receive"))
		r.request.Cancel()
		wantError(t, WaitAll(soon(t), r.request), "receive tag", context.Canceled)
	}
}

// cancelSend withdraws a message, which only a large one allows.
func (m *tagModel) cancelSend(t *rapid.T) {
	if len(m.unexpected) == 0 {
		return
	}
	i := rapid.IntRange(0, len(m.unexpected)-1).Draw(t, "message")
	msg := m.unexpected[i]
	if msg.request.Cancel(); msg.large() {
		wantError(t, WaitAll(soon(t), take(&m.unexpected, i).request), "send tag", context.Canceled)
		must(t, m.out[msg.peer].session.Flush(soon(t)))
	}
}

// depart closes a sender. Its large messages go with it, and its small ones stay.
func (m *tagModel) depart(t *rapid.T) {
	peer := rapid.IntRange(0, 2).Draw(t, "leaver")
	_ = m.out[peer].Close() // It fails if a large message was waiting.
	receive(t, m.in[peer].Done())
	meet(m.in[peer])
	m.gone[peer] = true
	m.unexpected = slices.DeleteFunc(m.unexpected, func(msg *modelMessage) bool { return msg.peer == peer && msg.large() })
	m.posted = slices.DeleteFunc(m.posted, func(r *modelReceive) bool {
		if r.peer == peer {
			wantError(t, WaitAll(soon(t), r.request), "receive tag", ErrPeerClosed)
		}
		return r.peer == peer
	})
}

func (m *tagModel) check(t *rapid.T) {
	for _, r := range m.posted {
		if r.request.Done() {
			t.Fatalf("a receive of tag %d under mask %x from %d ended without a message", r.tag, r.mask, r.peer)
		}
	}
	for _, msg := range m.unexpected {
		if msg.request.Done() == msg.large() {
			t.Fatalf("an unmatched send of %d bytes: done = %v", len(msg.data), msg.request.Done())
		}
	}
}
