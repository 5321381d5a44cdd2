package group

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group/internal/link"
	"github.com/wasmlane/wasmlane/core/group/internal/vector"
)

// A Group is a set of ranks, as one of them sees it.
type Group struct {
	job  *job
	name string
	rank int
	// members gives each rank's number in the job.
	members []int
	// order lists the ranks host by host, and place is this one's index in it.
	// Algorithms pair places, so that most bytes stay within a host.
	order []int
	place int
	teams teams

	// ctx ends with the group. Its cause is a *failure, unless Close came first.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// over says the same as ctx.Err, in less time.
	over  atomic.Bool
	close func() error
	hide  func()

	activity activity
	// watched is the context of the collective under way.
	watched atomic.Pointer[watchedContext]

	// running is held during a collective, and guards the fields beneath it.
	running sync.Mutex
	kernel  vector.Kernel
	links   []link.Link // by rank; nil until needed
	manner  link.Manner
	piece   link.Piece
	// scratch may hold the buffers of an allreduce, which therefore uses partial.
	partial, scratch []byte

	// children counts the calls of Dup and Split, and succeeded says that Shrink has made
	// its group. Each changes only once the new group is in job.groups; see hasClosedLocked.
	children  atomic.Int64
	succeeded atomic.Bool

	mu        sync.Mutex
	conns     []net.Conn
	mailboxes map[int]*mailbox
	delay     delay
	shrunk    bool
}

func (j *job) newGroup(name string, members []int) *Group {
	hosts := j.byHost(members)
	g := &Group{
		job: j, name: name, members: members, rank: slices.Index(members, j.self.Rank),
		order: slices.Concat(hosts...), links: make([]link.Link, len(members)), mailboxes: map[int]*mailbox{},
	}
	g.place, g.teams = slices.Index(g.order, g.rank), formTeams(hosts, g.rank)
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	g.close = sync.OnceValue(g.shutDown)
	g.hide = j.node.ShowGroup(g.snapshot)
	j.holds.Add(1)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.groups[name] = g
	if f, ok := j.failures.get(name); ok {
		g.end(f)
	}
	return g
}

func (g *Group) end(cause error) {
	g.cancel(cause)
	g.over.Store(true)
}

// Rank returns this process's number in the group, from 0 to Size-1.
func (g *Group) Rank() int { return g.rank }

// Size returns the number of ranks.
func (g *Group) Size() int { return len(g.members) }

// Name is the same at every member, and differs between the groups of a job.
func (g *Group) Name() string { return g.name }

// JobRank returns the number that a member had in the group from Join. It panics if there is no such member.
func (g *Group) JobRank(rank int) int { return g.members[rank] }

// Node returns the node that carries the group's traffic. Its tags, handlers and streams are all the caller's to use.
func (g *Group) Node() *core.Node { return g.job.node }

// Dup is a collective that returns a new group of the same ranks. It can be used
// at the same time as g, and fails and closes by itself.
func (g *Group) Dup(ctx context.Context) (dup *Group, err error) {
	err = g.collective(ctx, call{kind: dupKind}, nil, func() bool {
		ok := g.barrier()
		if ok {
			dup = g.child("", g.members)
		}
		return ok
	})
	return dup, err
}

// Split is a collective that returns the group of the ranks that gave the same
// color, numbered in order of key and then of rank. For a negative color it returns nil.
func (g *Group) Split(ctx context.Context, color, key int) (part *Group, err error) {
	wishes := make([]int64, 2*g.Size())
	err = g.collective(ctx, call{kind: splitKind}, nil, func() bool {
		if !g.allgather(vector.Bytes(wishes), vector.Bytes([]int64{int64(color), int64(key)})) {
			return false
		}
		if color < 0 {
			g.children.Add(1)
			return true
		}
		var members []int
		for rank := range g.members {
			if wishes[2*rank] == int64(color) {
				members = append(members, rank)
			}
		}
		slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(wishes[2*a+1], wishes[2*b+1]) })
		for i, rank := range members {
			members[i] = g.members[rank]
		}
		part = g.child(fmt.Sprint(":", color), members)
		return true
	})
	return part, err
}

func (g *Group) child(suffix string, members []int) *Group {
	defer g.children.Add(1)
	return g.job.newGroup(fmt.Sprintf("%s/%d%s", g.name, g.children.Load()+1, suffix), members)
}

// Close leaves the group, and ends this rank's calls on it. Ranks may close in any
// order: only one that still needs this rank fails. Closing a job's last group delivers
// what has been sent, so do it before the process exits. Groups made from g stay open.
func (g *Group) Close() error { return g.close() }

func (g *Group) shutDown() error {
	j := g.job
	g.end(net.ErrClosed)
	j.awaitTelling()
	g.running.Lock()
	for _, l := range g.links {
		if l != nil {
			l.Close()
		}
	}
	g.watch(context.Background())
	g.links, g.scratch = nil, nil
	g.running.Unlock()

	g.mu.Lock()
	conns := g.conns
	g.mu.Unlock()
	for _, conn := range conns {
		conn.Close()
	}
	g.hide()
	j.mu.Lock()
	delete(j.groups, g.name)
	j.mu.Unlock()
	j.dropArrivals(func(c channel) bool { return c.Group == g.name })
	if err := j.release(); err != nil {
		return &Error{Op: "close", Group: g.name, Err: err}
	}
	return nil
}
