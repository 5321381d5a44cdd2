// Package embedded is the store that rank 0 keeps: one job's log, served as a
// call on rank 0's node, and so only to holders of the cluster key.
package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

const (
	maxEntry = 16 << 10
	// entriesPerRank leaves room for retries, and for processes that do not belong.
	entriesPerRank = 64
	// longPoll ends a read before the node would log it as a slow call.
	longPoll = 5 * time.Second
)

// A request appends Entry if it has one, and otherwise reads the entries after the first From.
type request struct {
	Job   string
	Entry []byte
	From  int
}

// method differs between the stores of one node.
func method(master string) string {
	_, port, _ := net.SplitHostPort(master)
	return "wasmlane/group/store/" + port
}

var errClosed = core.WithClass(core.Temporary, errors.New("the job that was there has ended"))

// A Host keeps the log. It is the group.Store of rank 0.
type Host struct {
	master, job string
	size        int
	closed      chan struct{}

	mu      sync.Mutex
	entries [][]byte
	// grown is closed and replaced when entries or clients grows.
	grown   chan struct{}
	clients map[*core.Endpoint]struct{}
}

// Serve answers for a job of size ranks on node, whose caller makes it listen for master.
func Serve(node *core.Node, master, job string, size int) *Host {
	h := &Host{
		master: master, job: job, size: size,
		closed: make(chan struct{}), grown: make(chan struct{}), clients: map[*core.Endpoint]struct{}{},
	}
	node.HandleCall(method(master), h.answer)
	return h
}

func (h *Host) answer(ctx context.Context, call core.Call) ([]byte, error) {
	var r request
	if err := json.Unmarshal(call.Request, &r); err != nil {
		return nil, err
	}
	select {
	case <-h.closed:
		return nil, errClosed
	default:
	}
	if r.Job != h.job {
		// It may be about to make way.
		return nil, core.WithClass(core.Temporary, fmt.Errorf("the store there is that of job %q, not %q", h.job, r.Job))
	}
	if r.Entry != nil {
		return nil, h.append(r.Entry, call.Endpoint)
	}
	ctx, cancel := context.WithTimeout(ctx, longPoll)
	defer cancel()
	entries, err := h.read(ctx, max(r.From, 0))
	if errors.Is(err, errClosed) {
		return nil, err
	}
	return json.Marshal(entries)
}

// Address implements group.Store.
func (h *Host) Address() string { return h.master }

// Append implements group.Store.
func (h *Host) Append(_ context.Context, _ string, entry []byte) error { return h.append(entry, nil) }

func (h *Host) append(entry []byte, from *core.Endpoint) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(entry) > maxEntry || len(h.entries) >= entriesPerRank*h.size {
		return fmt.Errorf("%w: the store takes %d entries of %d bytes", core.ErrBudget, entriesPerRank*h.size, maxEntry)
	}
	if h.entries = append(h.entries, entry); from != nil {
		h.clients[from] = struct{}{}
	}
	close(h.grown)
	h.grown = make(chan struct{})
	return nil
}

// Watch implements group.Store.
func (h *Host) Watch(ctx context.Context, _ string, each func([]byte)) error {
	return follow(each, func(from int) ([][]byte, error) { return h.read(ctx, from) })
}

func follow(each func([]byte), read func(from int) ([][]byte, error)) error {
	for from := 0; ; {
		entries, err := read(from)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			each(entry)
		}
		from += len(entries)
	}
}

func (h *Host) read(ctx context.Context, from int) ([][]byte, error) {
	for {
		h.mu.Lock()
		entries, grown := h.entries, h.grown
		h.mu.Unlock()
		if from < len(entries) {
			return entries[from:], nil
		}
		select {
		case <-grown:
		case <-h.closed:
			return nil, errClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Linger waits until ctx ends, or expected clients have come and all have left. They have then read why the join failed.
func (h *Host) Linger(ctx context.Context, expected int) {
	for ctx.Err() == nil {
		h.mu.Lock()
		clients, grown := slices.Collect(maps.Keys(h.clients)), h.grown
		h.mu.Unlock()
		var left <-chan struct{}
		if i := slices.IndexFunc(clients, func(e *core.Endpoint) bool { return e.Err() == nil }); i >= 0 {
			left = clients[i].Done()
		} else if len(clients) >= expected {
			return
		}
		select {
		case <-left:
		case <-grown:
		case <-ctx.Done():
		}
	}
}

// Close ends the watches, and tells later clients to wait for another store. Call it once.
func (h *Host) Close() { close(h.closed) }
