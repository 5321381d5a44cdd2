// Package etcd lets ranks join through etcd, and lets services there register
// names that clients follow. It is a module of its own, so that the main one
// needs no gRPC.
//
// The caller owns the etcd client, and with it TLS and credentials. Whoever can
// write under the prefix can disturb a join or redirect a name, but peers must
// still prove the cluster key, which is never stored.
package etcd

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/wasmlane/wasmlane/core/group"
)

// Config has a working zero value.
type Config struct {
	// Prefix begins every key. The default is "/wasmlane".
	Prefix string
	// TTL is how long a dead process's keys stay, rounded up to seconds. The default is 10s.
	TTL time.Duration
	// Logger gets outages and recoveries. The default is slog.Default().
	Logger *slog.Logger
}

// A Store is a group.Store, and a directory of names. All that it writes is
// under one lease, which it renews until Close. It waits out etcd's restarts,
// and writes its keys again if the lease was lost. Any goroutine may use it.
type Store struct {
	client *clientv3.Client
	prefix string
	ttl    time.Duration
	link   *link
	lease  *lease

	// life ends with Close.
	life   context.Context
	cancel context.CancelCauseFunc
	keeper sync.WaitGroup

	mu sync.Mutex
	// origins holds the revision from which each job's log is read.
	origins map[string]int64
}

var _ group.Store = (*Store)(nil)

// New returns a Store that uses client, which must stay open until after Close. It does not wait for etcd.
func New(client *clientv3.Client, config Config) (*Store, error) {
	if config.TTL != 0 && config.TTL < time.Second {
		return nil, fmt.Errorf("etcd: the TTL is %v, and must be at least 1s", config.TTL)
	}
	s := &Store{
		client:  client,
		prefix:  strings.TrimSuffix(cmp.Or(strings.TrimSpace(config.Prefix), "/wasmlane"), "/"),
		ttl:     (cmp.Or(config.TTL, 10*time.Second) + time.Second - 1).Truncate(time.Second),
		link:    &link{client: client, logger: cmp.Or(config.Logger, slog.Default())},
		origins: map[string]int64{},
	}
	s.lease = newLease(s.link, s.ttl)
	s.life, s.cancel = context.WithCancelCause(context.Background())
	s.keeper.Go(func() { s.lease.keep(s.life) })
	return s, nil
}

// Address is the host and port of the client's first endpoint.
func (s *Store) Address() string {
	endpoint := s.client.Endpoints()[0]
	if u, err := url.Parse(endpoint); err == nil && u.Host != "" {
		return u.Host
	}
	return endpoint
}

// Close removes the Store's names and entries, and ends its calls with net.ErrClosed.
// If etcd is out of reach it says so, and they go when the TTL has passed.
func (s *Store) Close() error {
	s.cancel(net.ErrClosed)
	s.keeper.Wait()
	return failed("close", s.lease.revoke())
}

// folder is the prefix of the keys of one job or name. Escaping keeps "a" from covering "a/b".
func (s *Store) folder(kind, name string) string {
	return s.prefix + "/" + kind + "/" + url.PathEscape(name) + "/"
}

// bound returns a context that also ends with Close.
func (s *Store) bound(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.life, func() { cancel(net.ErrClosed) })
	if s.life.Err() != nil {
		cancel(net.ErrClosed)
	}
	return ctx, func() { stop(); cancel(nil) }
}

func failed(op string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("etcd: %s: %w", op, err)
}
