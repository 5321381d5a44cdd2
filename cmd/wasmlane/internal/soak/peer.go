package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/typed"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// A role tells a child what to be.
type role struct {
	Name       string
	Lanes      []string
	Encryption core.Encryption
	// Victim marks a client that will be killed.
	Victim bool
}

type nothing struct{}

// What the conductor asks of a child.
var (
	// connect makes a client dial an address and start traffic.
	connect = typed.Method[string, nothing]{Name: "connect"}
	// swap loads a stock policy, and counts the sessions whose ordered lane that changed.
	swap = typed.Method[string, int]{Name: "swap"}
	// pause returns when all that the child has sent is confirmed. It sends no more until resume.
	pause   = typed.Method[nothing, nothing]{Name: "pause"}
	resume  = typed.Method[nothing, nothing]{Name: "resume"}
	inspect = typed.Method[nothing, report]{Name: "inspect"}
	measure = typed.Method[nothing, usage]{Name: "measure"}
	// dismiss says that the run is over, and that every peer may now vanish.
	dismiss = typed.Method[nothing, nothing]{Name: "dismiss"}
)

// A report is a child's account of its run so far.
type report struct {
	// Operations counts what it started and saw confirmed.
	Operations [workloadCount]uint64
	// Bytes counts the payload that it has checked.
	Bytes uint64
	// VictimsLost counts the sessions that ended with core.ErrPeerLost.
	VictimsLost int
	Node        core.Snapshot
}

// A peer is a child's node, and its sessions: one in a client, and one for each client in the server.
type peer struct {
	node *core.Node
	role role
	// gate is held for reading during each round of a workload, and for writing during a pause.
	gate        sync.RWMutex
	operations  [workloadCount]atomic.Uint64
	bytes       atomic.Uint64
	victimsLost atomic.Int64
	dismissed   atomic.Bool

	mu       sync.Mutex
	sessions map[*core.Endpoint]*session
}

func openPeer(description string) (_ *core.Node, err error) {
	p := &peer{sessions: map[*core.Endpoint]*session{}}
	if err := json.Unmarshal([]byte(description), &p.role); err != nil {
		return nil, err
	}
	config := core.Config{Name: p.role.Name, Lanes: p.role.Lanes, Encryption: p.role.Encryption, Logger: slog.New(slog.DiscardHandler)}
	if p.role.Victim {
		// One that dies before its Unix socket has joined looks like a cut link until this has passed.
		config.SessionTimeout = 10 * time.Second
	}
	if p.node, err = core.Open(config); err != nil {
		return nil, err
	}
	p.obey()
	return p.node, p.receive()
}

// fail ends the process, which the conductor notices.
func (p *peer) fail(err error) {
	snapshot, _ := json.Marshal(p.node.Snapshot())
	log.Fatalf("%s: %v\n%s", p.role.Name, err, snapshot)
}

func (p *peer) obey() {
	connect.Handle(p.node, func(ctx context.Context, _ core.Call, address string) (nothing, error) {
		return nothing{}, p.connect(ctx, address)
	})
	swap.Handle(p.node, func(ctx context.Context, _ core.Call, policy string) (int, error) {
		return p.swap(ctx, policy)
	})
	pause.Handle(p.node, func(context.Context, core.Call, nothing) (nothing, error) {
		p.gate.Lock()
		return nothing{}, nil
	})
	resume.Handle(p.node, func(context.Context, core.Call, nothing) (nothing, error) {
		p.gate.Unlock()
		return nothing{}, nil
	})
	inspect.Handle(p.node, func(context.Context, core.Call, nothing) (report, error) {
		r := report{Bytes: p.bytes.Load(), VictimsLost: int(p.victimsLost.Load()), Node: p.node.Snapshot()}
		for w := range r.Operations {
			r.Operations[w] = p.operations[w].Load()
		}
		return r, nil
	})
	dismiss.Handle(p.node, func(context.Context, core.Call, nothing) (nothing, error) {
		p.dismissed.Store(true)
		return nothing{}, nil
	})
	measure.Handle(p.node, func(context.Context, core.Call, nothing) (usage, error) { return measureUsage() })
}

func (p *peer) swap(ctx context.Context, policy string) (moved int, err error) {
	wasm, err := stock.Wasm(policy)
	if err != nil {
		return 0, err
	}
	before := map[*core.Endpoint]string{}
	for _, ep := range p.node.Endpoints() {
		if _, err := p.session(ep); err == nil {
			before[ep] = ep.Snapshot().Plan.Ordered
		}
	}
	if err := p.node.LoadPolicy(ctx, wasm); err != nil {
		return 0, err
	}
	for ep, lane := range before {
		if now := ep.Snapshot(); now.PlannedBy == policy && now.Plan.Ordered != lane {
			moved++
		}
	}
	return moved, nil
}

var errNoSession = errors.New("the endpoint has no session")

func (p *peer) session(ep *core.Endpoint) (*session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.sessions[ep]; s != nil {
		return s, nil
	}
	return nil, errNoSession
}
