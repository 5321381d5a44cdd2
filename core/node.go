package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/shm"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
	"github.com/wasmlane/wasmlane/hostfabric/tcp"
	"github.com/wasmlane/wasmlane/hostfabric/verbs"
	"github.com/wasmlane/wasmlane/internal/budget"
	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/internal/progress"
	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/protocols/handshake"
	"github.com/wasmlane/wasmlane/protocols/rma"
	"github.com/wasmlane/wasmlane/protocols/rpc"
	"github.com/wasmlane/wasmlane/protocols/stream"
	"github.com/wasmlane/wasmlane/protocols/tag"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// A Node is one process's presence among its peers.
type Node struct {
	config    Config
	terms     handshake.Terms
	tls       *tls.Config
	keySource string

	// network carries the first contact. local is nil where there is no shared memory.
	network, local hostfabric.Driver
	// rdma is nil unless the user has asked for verbs.
	rdma            verbs.Fabric
	reactor         *socket.Reactor
	engine          *progress.Engine
	policy          *plugins.Host
	handlers        handlerTable
	tags            *tag.Matcher
	regions         rma.Registry
	streamListeners stream.Listeners
	methods         rpc.Methods
	errors          *errlog.Log
	events          eventHub
	budgets         struct{ buffers, backlog, sharedMemory, streams *budget.Budget }
	lobby           lobby
	groups          groupList
	settings        []Setting
	traffic         trafficBook

	// ctx ends, and goroutines is awaited, once the endpoints have closed.
	ctx        context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup
	close      func() error

	mu        sync.Mutex
	closing   bool
	listeners []listener
	// localFailure says why there is no listener for shared memory.
	localFailure string
	watcher      io.Closer
	lastID       uint64
	endpoints    map[uint64]*Endpoint
	// accepted holds the endpoints that peers dialled, by session secret.
	accepted map[string]*Endpoint
}

// Open starts a node.
func Open(config Config) (*Node, error) {
	n, err := open(config)
	if err != nil {
		return nil, &Error{Op: "open", Err: err}
	}
	return n, nil
}

func open(given Config) (*Node, error) {
	config, err := given.settle()
	if err != nil {
		return nil, err
	}
	config.Spinners = withinQuota(config.Spinners, cpuQuota())
	n := &Node{
		config: config,
		terms: handshake.Terms{
			Version: wire.Version, Name: config.Name, Incarnation: rand.Text(), Labels: config.Labels, Host: shm.Host(),
			Lanes: config.Lanes, Encryption: string(config.Encryption), Expiry: config.SessionTimeout,
		},
		network:   config.network,
		errors:    errlog.New(config.Logger),
		endpoints: map[uint64]*Endpoint{},
		accepted:  map[string]*Endpoint{},
	}
	if n.tls, n.keySource, err = config.credentials(); err != nil {
		return nil, err
	}
	n.settings = describeSettings(given, config, n.keySource)
	n.budgets.buffers = budget.New(config.Limits.Buffers)
	n.budgets.backlog = budget.New(config.Limits.Backlog)
	n.tags = tag.NewMatcher(n.budgets.backlog)
	n.budgets.streams = budget.New(streamPeers * config.Limits.Streams)
	n.budgets.sharedMemory = budget.New(config.Limits.SharedMemory)
	checkSockets := func() {}
	if n.network == nil {
		if n.reactor, err = socket.NewReactor(); err != nil {
			return nil, err
		}
		if err := n.openVerbs(); err != nil {
			return nil, errors.Join(err, n.reactor.Close())
		}
		n.network, n.local, checkSockets = tcp.New(n.reactor), shm.New(n.reactor, n.budgets.sharedMemory), n.reactor.Check
	}
	n.engine = progress.NewEngine(config.Spinners, config.linger, checkSockets)
	n.policy = plugins.NewHost(plugins.Options{Logger: config.Logger, Report: n.reportPolicy, Changed: n.policyChanged})
	n.serveAdmin()
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.close = closeOnce(n.shutDown)
	n.goroutines.Go(n.tickLanes)
	n.goroutines.Go(n.tickPolicy)
	n.goroutines.Go(n.writeLog)
	return n, nil
}

// Endpoints returns the open endpoints, dialled and accepted, oldest first.
func (n *Node) Endpoints() []*Endpoint {
	list := n.unsortedEndpoints()
	slices.SortFunc(list, func(a, b *Endpoint) int { return cmp.Compare(a.id, b.id) })
	return list
}

func (n *Node) unsortedEndpoints() []*Endpoint {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.AppendSeq(make([]*Endpoint, 0, len(n.endpoints)), maps.Values(n.endpoints))
}

// endpoint returns the open endpoint with that ID, or nil.
func (n *Node) endpoint(id uint64) *Endpoint {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.endpoints[id]
}

// every calls f at each interval until the node closes.
func (n *Node) every(interval time.Duration, f func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			f()
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Node) tickLanes() {
	interval := min(n.config.LaneTimeout/4, n.config.SessionTimeout/4, 500*time.Millisecond)
	n.every(interval, func() {
		for _, e := range n.unsortedEndpoints() {
			e.tick(interval)
		}
	})
}

// writeLog is the only caller of the user's logger, so that a slow one holds up no traffic.
func (n *Node) writeLog() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-n.errors.Dirty():
		case <-n.ctx.Done():
			return
		}
		n.errors.Flush(false)
	}
}

// Close closes every endpoint as Endpoint.Close does, lets the handlers finish
// the messages that have been received, and frees the node. It takes at most about Config.CloseTimeout.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	deadline := time.Now().Add(n.config.CloseTimeout)
	n.mu.Lock()
	n.closing = true
	listeners, watcher := n.listeners, n.watcher
	n.mu.Unlock()

	// The listeners stay open meanwhile: an endpoint may have to resume to finish its flush.
	endpoints := n.unsortedEndpoints()
	failures := make([]error, len(endpoints))
	var closers sync.WaitGroup
	for i, e := range endpoints {
		closers.Go(func() { failures[i] = e.Close() })
	}
	closers.Wait()

	n.stop()
	n.tags.Close()
	n.streamListeners.Close()
	for _, l := range listeners {
		l.Close()
	}
	failures = append(failures, n.policy.Close())
	if watcher != nil {
		failures = append(failures, watcher.Close())
	}
	n.goroutines.Wait()
	// Even if the flushes took all the time, the pollers need a moment to exit.
	ctx, cancel := context.WithTimeout(context.Background(), max(time.Until(deadline), 250*time.Millisecond))
	defer cancel()
	if n.engine.Close(ctx) != nil {
		failures = append(failures, &Error{Op: "close", Err: fmt.Errorf("a handler is still running after %v", n.config.CloseTimeout)})
	}
	if n.reactor != nil {
		failures = append(failures, n.reactor.Close())
	}
	n.errors.Flush(true)
	n.events.close()
	return errors.Join(failures...)
}
