package etcd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/bits"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/wasmlane/wasmlane/internal/clock"
)

const (
	// attemptLimit turns the client's silent wait for a connection into a failure that can be logged.
	attemptLimit = 2 * time.Second
	retryPause   = 100 * time.Millisecond
)

// A link makes requests, and tells of outages.
type link struct {
	client *clientv3.Client
	logger *slog.Logger
	// failures counts attempts since the last that worked.
	failures atomic.Uint64
}

// persist repeats a request until it works, fails for good, or ctx ends.
func (l *link) persist(ctx context.Context, request func(context.Context) error) error {
	for ctx.Err() == nil {
		err := l.attempt(ctx, request)
		if err == nil || ctx.Err() == nil && !mayPass(err) {
			return err
		}
		clock.Sleep(ctx, retryPause)
	}
	return fmt.Errorf("no answer from %s: %w", l.endpoints(), context.Cause(ctx))
}

func (l *link) attempt(ctx context.Context, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, attemptLimit)
	defer cancel()
	err := request(limited)
	switch {
	case err == nil:
		if failures := l.failures.Swap(0); failures > 0 {
			l.logger.Info("etcd answers again", "endpoints", l.endpoints(), "failures", failures)
		}
	case ctx.Err() == nil && mayPass(err):
		if failures := l.failures.Add(1); bits.OnesCount64(failures) == 1 {
			l.logger.Warn("etcd does not answer; trying again", "endpoints", l.endpoints(), "failures", failures, "error", err)
		}
		// gRPC's own back-off grows to two minutes, in which a restarted etcd would let the lease expire.
		l.client.ActiveConnection().ResetConnectBackoff()
	}
	return err
}

// get is a persistent Get.
func (l *link) get(ctx context.Context, key string, options ...clientv3.OpOption) (found *clientv3.GetResponse, err error) {
	err = l.persist(ctx, func(ctx context.Context) (err error) {
		found, err = l.client.Get(ctx, key, options...)
		return err
	})
	return found, err
}

// changes reports what happens in a folder after a revision. It may end at any time, as when etcd has no leader.
func (l *link) changes(ctx context.Context, folder string, after int64) clientv3.WatchChan {
	return l.client.Watch(clientv3.WithRequireLeader(ctx), folder, clientv3.WithPrefix(), clientv3.WithRev(after+1))
}

func (l *link) endpoints() string { return strings.Join(l.client.Endpoints(), ", ") }

func mayPass(err error) bool {
	code := status.Code(err)
	if refusal, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = refusal.Code()
	}
	return code == codes.Unavailable || code == codes.DeadlineExceeded ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rpctypes.ErrTooManyRequests)
}
