package core

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

func nodeBudget(n *Node, name string) Budget { return budgetOf(n.Snapshot().Budgets, name) }

func TestSilentStrangersDoNotKeepAPeerOut(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		const limit, strangers = 4, 16 * 4 // The kernel's queue is 16 times the default limit.
		board := newSwitchboard()
		p := board.join(t, Config{}, Config{Limits: Limits{Handshakes: limit}}, linkA)
		var dropped atomic.Int64
		for range strangers {
			go func() {
				if conn, err := board.Dial(t.Context(), linkA); err == nil {
					_, _ = io.Copy(io.Discard, conn) // until the node drops it
					dropped.Add(1)
					conn.Close()
				}
			}()
		}
		time.Sleep(time.Millisecond)
		if b := nodeBudget(p.server, "handshakes"); b.Used != limit || b.Limit != limit {
			t.Fatalf("%+v", b)
		}
		began := time.Now()
		wantTraffic(t, dial(t, p.client, linkA), p.server)
		// A lane that resumes gives each attempt LaneTimeout.
		if took := time.Since(began); took >= p.client.config.LaneTimeout || dropped.Load() < strangers-limit {
			t.Errorf("the peer got in after %v, and %d strangers were dropped", took, dropped.Load())
		}
		if recorded(p.server, "Limits.Handshakes") < strangers-limit {
			t.Errorf("%+v", p.server.Snapshot().Errors)
		}
	})
}

func TestCloseIsNotHeldUpByStrangers(t *testing.T) {
	t.Parallel()
	n := openNode(t, Config{Limits: Limits{Handshakes: 1}})
	address := listen(t, n)
	for range 3 {
		conn, err := net.Dial("tcp", address)
		must(t, err)
		defer conn.Close()
	}
	eventually(t, "a full lobby", func() bool { return nodeBudget(n, "handshakes").Used == 1 })
	must(t, receive(t, inBackground(n.Close)))
	if b := nodeBudget(n, "handshakes"); b.Used != 0 {
		t.Errorf("%+v", b)
	}
}

func TestEndpointsPastTheLimitWaitForRoom(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{Limits: Limits{Endpoints: 1}})
	ctx := soon(t)
	second := inBackground(func() error {
		_, err := p.client.Dial(ctx, p.out.address)
		return err
	})
	eventually(t, "refusals", func() bool {
		return recorded(p.server, "Limits.Endpoints is 1") >= 2 && recorded(p.client, "takes no more endpoints") >= 2
	})
	if b := nodeBudget(p.server, "endpoints"); b.Used != 1 || b.Limit != 1 {
		t.Errorf("%+v", b)
	}
	// The endpoint that has its place may still resume.
	cut(p.out)
	wantTraffic(t, p.out, p.server)
	must(t, p.out.Close())
	must(t, receive(t, second))
}

func TestBuffersStayInBudgetAndSendersWait(t *testing.T) {
	t.Parallel()
	inVirtualTime(t, func(t *testing.T) {
		const senders, room = 5, 2
		p := newSwitchboard().join(t, Config{}, Config{Limits: Limits{MaxMessage: largeSize, Buffers: room * largeSize}}, linkA)
		arrived, proceed := make(chan error, senders), make(chan struct{})
		p.server.Handle(blockHandler, func(m Message) {
			arrived <- same(nil, m.Payload, payload(0, largeSize))
			<-proceed
		})
		var sends []<-chan error
		for range senders {
			e, ctx := dial(t, p.client, linkA), soon(t)
			sends = append(sends, inBackground(func() error { return e.Send(ctx, blockHandler, nil, payload(0, largeSize)) }))
		}
		time.Sleep(time.Second)
		if b := nodeBudget(p.server, "buffers"); len(arrived) != room || b.Used != b.Limit || b.Limit != room*largeSize {
			t.Errorf("%d messages are held: %+v", len(arrived), b)
		}
		close(proceed)
		for _, send := range sends {
			must(t, receive(t, send))
			must(t, receive(t, arrived))
		}
		eventually(t, "the buffers to be given back", func() bool { return nodeBudget(p.server, "buffers").Used == 0 })
	})
}

func TestSnapshotsShowBudgetsInUse(t *testing.T) {
	t.Parallel()
	limits := Limits{Replay: 2 << 20, Replies: 3 << 20, Loans: 5 << 20, Streams: 7, Backlog: 11 << 20}
	p := connect(t, Config{Lanes: []string{"tcp"}}, Config{Limits: limits})
	for name, limit := range map[string]int{"replay": limits.Replay, "replies": limits.Replies, "loans": limits.Loans, "peer's loans": limits.Loans, "streams": limits.Streams} {
		if b := budgetOf(p.in.Snapshot().Budgets, name); b.Limit != limit || b.Used != 0 && name != "replay" {
			t.Errorf("%+v, want a limit of %d", b, limit)
		}
	}
	if b := nodeBudget(p.server, "backlog"); b.Limit != limits.Backlog {
		t.Errorf("%+v", b)
	}

	streamPair(t, p)
	newLoan(t, p.in, 4096)
	must(t, p.out.SendTag(soon(t), 1, payload(0, 1000)))
	defer block(t, p)()
	must(t, p.out.Send(soon(t), 1, nil, payload(0, 1000)))
	for name, least := range map[string]int{"streams": 1, "loans": 4096, "tags": 1000, "messages": 1000} {
		eventually(t, name+" to be in use", func() bool {
			b := budgetOf(p.server.Snapshot().Endpoints[0].Budgets, name)
			return least <= b.Used && b.Used <= b.Limit
		})
	}
}
