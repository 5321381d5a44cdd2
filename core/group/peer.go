package group

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// redialPause is the time between dials of a rank that neither answers nor refuses.
const redialPause = 100 * time.Millisecond

// A peer is another rank of the job, made when it is first needed. job.mu guards its fields.
type peer struct {
	rank int
	// endpoints has two if both sides dialled at once. This rank uses the first.
	endpoints []*core.Endpoint
	dialling  bool
	// reached is closed with the first endpoint, and lost when loss is set.
	reached, lost chan struct{}
	loss          error
}

func (j *job) peer(rank int) *peer {
	j.mu.Lock()
	defer j.mu.Unlock()
	p := j.peers[rank]
	if p == nil {
		p = &peer{rank: rank, reached: make(chan struct{}), lost: make(chan struct{})}
		j.peers[rank] = p
	}
	return p
}

// endpoint returns the endpoint to a rank, and dials if there is none. The dial outlasts ctx, for the next caller.
func (j *job) endpoint(ctx context.Context, rank int) (*core.Endpoint, error) {
	p := j.peer(rank)
	j.mu.Lock()
	if len(p.endpoints) == 0 && !p.dialling && !j.closed {
		p.dialling = true
		j.goroutines.Go(func() { j.dial(p) })
	}
	j.mu.Unlock()
	select {
	case <-p.reached:
	case <-p.lost:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if p.loss != nil {
		return nil, p.loss
	}
	return p.endpoints[0], nil
}

func (j *job) dial(p *peer) {
	for {
		e, err := j.node.Dial(j.ctx, j.claims[p.rank].Address)
		switch {
		case err == nil:
			j.adopt(p, e)
		case isRefusal(err) || core.ClassOf(err) == core.Permanent:
			j.lose(p, err)
		case !within(redialPause, j.ctx.Done(), p.reached):
			continue
		}
		return
	}
}

// isRefusal means that a rank has ended, since it listened before it claimed its number.
func isRefusal(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

// adopt records an endpoint to a rank, whichever side dialled it.
func (j *job) adopt(p *peer, e *core.Endpoint) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if slices.Contains(p.endpoints, e) {
		return
	}
	if p.endpoints = append(p.endpoints, e); len(p.endpoints) > 1 || j.closed {
		return
	}
	close(p.reached)
	j.goroutines.Go(func() {
		select {
		case <-e.Done():
			j.lose(p, e.Err())
		case <-j.ctx.Done():
		}
	})
}

func (j *job) lose(p *peer, why error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if p.loss == nil {
		p.loss = why
		close(p.lost)
	}
}

// endpointID returns zero if no endpoint to the rank has been needed.
func (j *job) endpointID(rank int) uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	if p := j.peers[rank]; p != nil && len(p.endpoints) > 0 {
		return p.endpoints[0].ID()
	}
	return 0
}

// closeEndpoints delivers what this rank has sent.
func (j *job) closeEndpoints() error {
	var endpoints []*core.Endpoint
	j.mu.Lock()
	for _, p := range j.peers {
		endpoints = append(endpoints, p.endpoints...)
	}
	j.mu.Unlock()
	failures := make([]error, len(endpoints))
	var closers sync.WaitGroup
	for i, e := range endpoints {
		closers.Go(func() { failures[i] = unlessPeerLeft(e.Close()) })
	}
	closers.Wait()
	return errors.Join(failures...)
}
