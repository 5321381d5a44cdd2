package group

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group/internal/embedded"
	"github.com/wasmlane/wasmlane/internal/fault"
)

// A job is what the groups from one Join share: the node, the connections to the
// other ranks, and the services that those use. Its ranks are those of that first group.
type job struct {
	config   Config
	node     *core.Node
	self     claim
	host     *embedded.Host // only at a rank 0 with no other store
	listener net.Listener
	born     time.Time

	// seated is closed once claims is set, which then does not change.
	seated chan struct{}
	claims []*claim

	// holds counts the open groups, and a Join under way.
	holds      atomic.Int32
	ctx        context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	groups   map[string]*Group
	peers    map[int]*peer
	arrivals map[channel]chan arrival
	failures recent[*failure]
	musters  recent[*muster]
	// told is closed when the neighbours have heard of every failure.
	told chan struct{}
}

var printable = fault.Printable

func newJob(config Config) (j *job, err error) {
	j = &job{
		config: config, node: config.Node, born: time.Now(), seated: make(chan struct{}), told: make(chan struct{}),
		groups: map[string]*Group{}, peers: map[int]*peer{}, arrivals: map[channel]chan arrival{},
	}
	if j.node == nil {
		if j.node, err = core.Open(core.Config{Logger: config.Logger}); err != nil {
			return nil, err
		}
	}
	j.self = claim{Rank: config.Rank, Size: config.Size, ID: rand.Text(), Name: j.node.Snapshot().Node.Name}
	if j.listener, err = j.node.ListenStream(j.self.service()); err != nil {
		return nil, err // Only a node that is closed refuses.
	}
	close(j.told)
	j.holds.Store(1)
	j.ctx, j.stop = context.WithCancel(context.Background())
	j.node.HandleCall(j.self.service(), j.answer)
	return j, nil
}

// service names both the method and the stream listener of a rank.
func (c *claim) service() string { return "wasmlane/group/" + c.ID }

// seat starts the job's services, and returns its first group.
func (j *job) seat(claims []*claim) *Group {
	j.claims = claims
	members := make([]int, len(claims))
	for rank := range members {
		members[rank] = rank
	}
	g := j.newGroup(worldName, members)
	close(j.seated)
	j.goroutines.Go(j.accept)
	j.goroutines.Go(j.watch)
	return g
}

// start runs f on a goroutine that release waits for, unless that has begun.
func (j *job) start(f func()) (started bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.closed {
		j.goroutines.Go(f)
	}
	return !j.closed
}

// release drops a hold, and with the last ends the job at this rank.
func (j *job) release() error {
	if j.holds.Add(-1) > 0 {
		return nil
	}
	j.mu.Lock()
	j.closed = true
	j.mu.Unlock()
	j.awaitTelling()
	if j.host != nil {
		j.host.Close()
	}
	j.stop()
	j.listener.Close()
	j.goroutines.Wait()
	j.dropArrivals(func(channel) bool { return true })
	err := j.closeEndpoints()
	if j.config.Node == nil {
		err = errors.Join(err, unlessPeerLeft(j.node.Close()))
	} else {
		j.node.HandleCall(j.self.service(), answerAfterEnd) // The node would keep the job's memory.
	}
	return err
}

// unlessPeerLeft drops the error of closing towards a rank that ended first, as ranks may.
func unlessPeerLeft(err error) error {
	if errors.Is(err, core.ErrPeerClosed) || errors.Is(err, core.ErrPeerLost) {
		return nil
	}
	return err
}
