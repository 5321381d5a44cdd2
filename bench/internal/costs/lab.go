package costs

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/role"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// native stands for no wasm policy.
const native = "native"

// A lab owns the nodes and processes of one experiment.
type lab struct {
	Effort
	ctx      context.Context
	cleanups []func()
}

func (l *lab) onClear(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

// clear ends all that has been started, the latest first.
func (l *lab) clear() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
	l.cleanups = nil
}

// quietly keeps the failures that the experiments cause out of the output.
func quietly(lanes ...string) core.Config {
	return core.Config{Lanes: lanes, Logger: slog.New(slog.DiscardHandler)}
}

func loadPolicy(ctx context.Context, node *core.Node, policy string) error {
	if policy == native {
		return nil
	}
	wasm, err := stock.Wasm(policy)
	if err == nil {
		err = node.LoadPolicy(ctx, wasm)
	}
	debug.FreeOSMemory() // Otherwise the compiler's garbage would be collected during a measurement.
	return err
}

func (l *lab) open(policy string, lanes ...string) (*core.Node, error) {
	node, err := core.Open(quietly(lanes...))
	if err != nil {
		return nil, err
	}
	l.onClear(func() { node.Close() })
	return node, loadPolicy(l.ctx, node, policy)
}

// A pair is a node in this process and a peer process, with the same policy.
type pair struct {
	node *core.Node
	peer *role.Process
	// address is where the peer listens, and opened how long its Open took.
	address string
	opened  time.Duration
	// ep is set by connect.
	ep *core.Endpoint
}

func (l *lab) start(policy string, lanes ...string) (p pair, err error) {
	if p, err = l.startPeer(policy); err == nil {
		p.node, err = l.open(policy, lanes...)
	}
	return p, err
}

// startPeer returns a pair that has no node yet.
func (l *lab) startPeer(policy string) (p pair, err error) {
	if p.peer, err = role.Start(l.ctx, PeerRole, policy); err != nil {
		return p, err
	}
	l.onClear(p.peer.Stop)
	_, err = fmt.Sscan(p.peer.Greeting, &p.address, &p.opened)
	return p, err
}

// connect starts a pair whose endpoint has settled on a kind of lane.
func (l *lab) connect(policy, kind string, lanes ...string) (pair, error) {
	p, err := l.start(policy, lanes...)
	if err == nil {
		p.ep, err = l.dial(p.node, p.address, kind)
	}
	return p, err
}

func (l *lab) dial(node *core.Node, address, kind string) (*core.Endpoint, error) {
	ep, err := node.Dial(l.ctx, address)
	if err != nil {
		return nil, err
	}
	return ep, l.until("the lanes to settle on "+kind, func() bool { return settled(ep) && uses(ep, kind) })
}

func settled(ep *core.Endpoint) bool {
	return !slices.ContainsFunc(ep.Snapshot().Lanes, func(lane core.LaneSnapshot) bool { return lane.State == core.LaneProbing })
}

// uses reports whether ep's ordered lane is of the given kind.
func uses(ep *core.Endpoint, kind string) bool {
	return strings.HasPrefix(ep.Snapshot().Plan.Ordered, kind)
}

func (l *lab) until(what string, happened func() bool) error {
	for deadline := time.Now().Add(30 * time.Second); !happened(); time.Sleep(time.Millisecond) {
		if l.ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
	}
	return nil
}

// askNumber calls one of the peer's methods that return a number.
func (l *lab) askNumber(ep *core.Endpoint, method string) (uint64, error) {
	reply, err := ep.Call(l.ctx, method, nil)
	if err != nil {
		return 0, err
	}
	return binary.LittleEndian.Uint64(reply), nil
}
