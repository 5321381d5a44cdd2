package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// Patience is how long a node may take to answer before it counts as silent.
const Patience = 4 * time.Second

// A Job samples nodes in other processes. Any goroutine may call it.
type Job struct {
	wishes map[string]*wishes

	mu     sync.Mutex
	latest []*Sample
	last   *Round
}

// Ask gets a snapshot from the node at address.
type Ask func(ctx context.Context, address string, scope core.Scope) (core.Snapshot, error)

// NewJob asks each address for snapshots until ctx ends. Its goroutines join running.
func NewJob(ctx context.Context, running *sync.WaitGroup, addresses []string, ask Ask) *Job {
	j := &Job{wishes: map[string]*wishes{}, latest: make([]*Sample, len(addresses))}
	for i, address := range addresses {
		sample, wanted := &Sample{Address: address}, &wishes{}
		j.latest[i], j.wishes[address] = sample, wanted
		running.Go(func() {
			// A snapshot costs a remote node its encoding too, so it is asked at half the pace.
			for pause := time.Duration(0); sleep(ctx, pause); pause = 2 * sample.period() {
				asking, cancel := context.WithTimeout(ctx, Patience)
				scope := wanted.scopeAfter(sample)
				snapshot, err := ask(asking, address, scope)
				cancel()
				if err == nil {
					sample = sample.next(time.Now(), scope, snapshot)
				} else {
					sample = sample.silenced(err)
				}
				j.mu.Lock()
				j.latest[i] = sample
				j.mu.Unlock()
			}
		})
	}
	return j
}

func (j *Job) want(address string, id uint64) {
	if wanted := j.wishes[address]; wanted != nil {
		wanted.add(id)
	}
}

// After returns what the nodes have last said, and waits for none of them.
func (j *Job) After(t time.Time) *Round {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.last == nil || !j.last.Taken.After(t) {
		j.last = &Round{Taken: time.Now(), OfJob: true, Nodes: slices.Clone(j.latest)}
	}
	return j.last
}
