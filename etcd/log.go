package etcd

import (
	"context"
	"crypto/rand"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/wasmlane/wasmlane/internal/clock"
)

// A job's log is a folder with a key for each entry, in the order of their creation.
const jobs = "jobs"

// Append adds an entry to a job's log, where it stays until Close.
func (s *Store) Append(ctx context.Context, job string, entry []byte) error {
	ctx, release := s.bound(ctx)
	defer release()
	_, err := s.origin(ctx, job)
	if err == nil {
		err = s.lease.hold(ctx, s.folder(jobs, job)+rand.Text(), string(entry))
	}
	return failed("append", err)
}

// Watch passes on each entry of a job's log, from the first, until ctx ends. It may repeat some.
func (s *Store) Watch(ctx context.Context, job string, each func(entry []byte)) error {
	ctx, release := s.bound(ctx)
	defer release()
	defer s.forgetOrigin(job)
	for {
		origin, err := s.origin(ctx, job)
		if err == nil {
			err = s.read(ctx, s.folder(jobs, job), origin, each)
		}
		if errors.Is(err, rpctypes.ErrCompacted) || errors.Is(err, rpctypes.ErrFutureRev) {
			s.forgetOrigin(job)
		} else if err != nil {
			return failed("watch", err)
		}
		if clock.Sleep(ctx, retryPause); ctx.Err() != nil {
			return failed("watch", context.Cause(ctx))
		}
	}
}

// read goes through the log as it was at origin and then its growth, until etcd ends the watch.
func (s *Store) read(ctx context.Context, folder string, origin int64, each func([]byte)) error {
	found, err := s.link.get(ctx, folder, clientv3.WithPrefix(), clientv3.WithRev(origin),
		clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
	if err != nil {
		return err
	}
	for _, entry := range found.Kvs {
		each(entry.Value)
	}
	for changes := range s.link.changes(ctx, folder, origin) {
		for _, event := range changes.Events {
			if event.IsCreate() {
				each(event.Kv.Value)
			}
		}
	}
	return nil
}

// origin is a revision from before this Store's first entry for a job. Another rank may see that
// entry, finish, and take its own away at once. Reading from here still finds them.
func (s *Store) origin(ctx context.Context, job string) (int64, error) {
	s.mu.Lock()
	origin, known := s.origins[job]
	s.mu.Unlock()
	if known {
		return origin, nil
	}
	found, err := s.link.get(ctx, s.folder(jobs, job))
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.origins[job]; !known {
		s.origins[job] = found.Header.Revision
	}
	return s.origins[job], nil
}

func (s *Store) forgetOrigin(job string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.origins, job)
}
