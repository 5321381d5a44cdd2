package etcd

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"

	"github.com/wasmlane/wasmlane/internal/clock"
)

// A lease keeps a set of keys in etcd for as long as this process lives. It
// renews by itself, because the client's KeepAlive gives up on a lease after an
// outage of one TTL, though a restarted etcd still honours it.
type lease struct {
	*link
	ttl time.Duration

	// turn is held while talking to etcd, and guards id. It is taken before mu.
	turn *semaphore.Weighted
	id   clientv3.LeaseID

	mu   sync.Mutex
	held map[string]string
	// pending lists the keys on which etcd may differ from held. Only the holder of turn shortens it.
	pending []string
}

func newLease(l *link, ttl time.Duration) *lease {
	return &lease{link: l, ttl: ttl, turn: semaphore.NewWeighted(1), held: map[string]string{}}
}

// hold writes a key. After a failure it is removed, in case only the answer was lost.
func (l *lease) hold(ctx context.Context, key, value string) error {
	l.mu.Lock()
	l.held[key], l.pending = value, append(l.pending, key)
	l.mu.Unlock()
	err := l.persist(ctx, l.inTurn(l.flush))
	if err != nil {
		l.forget(key)
	}
	return err
}

// release removes a key. After a failure, keep goes on trying.
func (l *lease) release(ctx context.Context, key string) error {
	l.forget(key)
	return l.persist(ctx, l.inTurn(l.flush))
}

func (l *lease) forget(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, key)
	l.pending = append(l.pending, key)
}

func (l *lease) keep(ctx context.Context) {
	for ctx.Err() == nil {
		clock.Sleep(ctx, l.ttl/4)
		if err := l.persist(ctx, l.inTurn(l.renew)); err != nil && ctx.Err() == nil {
			l.logger.Error("etcd refuses to renew the lease", "error", err)
		}
	}
}

func (l *lease) revoke() error {
	return l.attempt(context.Background(), l.inTurn(func(ctx context.Context) error {
		id := l.id
		if l.id = clientv3.NoLease; id == clientv3.NoLease {
			return nil
		}
		if _, err := l.client.Revoke(ctx, id); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
		return nil
	}))
}

// inTurn makes a request of step. If step finds the lease gone, every key is written again under a new one.
func (l *lease) inTurn(step func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := l.turn.Acquire(ctx, 1); err != nil {
			return err
		}
		defer l.turn.Release(1)
		if err := step(ctx); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
		l.logger.Warn("etcd has dropped this process's lease; writing its keys again")
		l.mu.Lock()
		l.id, l.pending = clientv3.NoLease, slices.Sorted(maps.Keys(l.held))
		l.mu.Unlock()
		return l.flush(ctx)
	}
}

func (l *lease) renew(ctx context.Context) error {
	if l.id != clientv3.NoLease {
		if _, err := l.client.KeepAliveOnce(ctx, l.id); err != nil {
			return err
		}
	}
	return l.flush(ctx)
}

func (l *lease) flush(ctx context.Context) error {
	for {
		l.mu.Lock()
		if len(l.pending) == 0 {
			l.mu.Unlock()
			return nil
		}
		key := l.pending[0]
		value, held := l.held[key]
		l.mu.Unlock()
		if err := l.write(ctx, key, value, held); err != nil {
			return err
		}
		l.mu.Lock()
		l.pending = l.pending[1:]
		l.mu.Unlock()
	}
}

func (l *lease) write(ctx context.Context, key, value string, held bool) error {
	if !held {
		_, err := l.client.Delete(ctx, key)
		if errors.Is(err, rpctypes.ErrPermissionDenied) {
			return nil // Then it was never written, and must not hold up the others.
		}
		return err
	}
	if l.id == clientv3.NoLease {
		granted, err := l.client.Grant(ctx, int64(l.ttl/time.Second))
		if err != nil {
			return err
		}
		l.id = granted.ID
	}
	_, err := l.client.Put(ctx, key, value, clientv3.WithLease(l.id))
	return err
}
