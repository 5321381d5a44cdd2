package core

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// A GroupSnapshot is a group of ranks as one of its members sees it.
type GroupSnapshot struct {
	// Name is the same at every member, and differs between the groups of a job.
	Name string `json:"name"`
	Rank int    `json:"rank"`
	// Members is indexed by rank.
	Members []GroupMember `json:"members"`
	// Completed counts the collectives that this rank has finished.
	Completed uint64 `json:"completed"`
	// Collective is the one that this rank has been in from Since, if any.
	Collective string    `json:"collective"`
	Since      time.Time `json:"since"`
	// WaitingFor lists the ranks that hold this one up.
	WaitingFor []int `json:"waiting_for"`
	// Failure says why the group can no longer be used.
	Failure string `json:"failure"`
}

// A GroupMember is one rank of a group.
type GroupMember struct {
	// Address is where it listens. It is empty until the rank has joined.
	Address string `json:"address"`
	// Endpoint is the ID of this node's endpoint to it, or zero if none has been needed.
	Endpoint uint64 `json:"endpoint"`
}

type groupList struct {
	mu       sync.Mutex
	last     int
	describe map[int]func() GroupSnapshot
}

// ShowGroup puts what describe returns into each Snapshot until hide is called.
// Package group calls it; so can any other library that organises ranks.
func (n *Node) ShowGroup(describe func() GroupSnapshot) (hide func()) {
	l := &n.groups
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.describe == nil {
		l.describe = map[int]func() GroupSnapshot{}
	}
	l.last++
	id := l.last
	l.describe[id] = describe
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.describe, id)
	}
}

func (l *groupList) snapshots() (groups []GroupSnapshot) {
	l.mu.Lock()
	describe := maps.Clone(l.describe)
	l.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(describe)) {
		groups = append(groups, describe[id]())
	}
	return groups
}
