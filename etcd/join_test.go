package etcd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/wasmlane/wasmlane/core/group"
)

// startRank joins, and sums the ranks' numbers. Its result comes on the channel.
func (p process) startRank(t *testing.T, rank, size int, timeout time.Duration) <-chan error {
	node, done := openNode(t), make(chan error, 1)
	go func() {
		done <- func() error {
			g, err := group.Join(soon(t), group.Config{Rank: rank, Size: size, Job: "job", Store: p.Store, Node: node, JoinTimeout: timeout})
			if err != nil {
				return err
			}
			defer g.Close()
			sum := []int64{int64(rank)}
			if err := group.Allreduce(soon(t), g, sum, sum, group.Sum); err != nil || sum[0] == int64(size*(size-1)/2) {
				return err
			}
			return fmt.Errorf("the sum is %d", sum[0])
		}()
	}()
	return done
}

func (p process) awaitEntries(t *testing.T, enough func(count int64) bool) {
	t.Helper()
	eventually(t, "the job's log to change", func() bool {
		found, err := p.client.Get(soon(t), p.folder(jobs, "job"), clientv3.WithPrefix())
		return err == nil && enough(found.Count)
	})
}

// Each run after the first finds the job's name as the one before left it.
func TestJobRunsAgainUnderItsName(t *testing.T) {
	s := startServer(t)
	for range 2 {
		ranks := map[process]<-chan error{}
		for rank := range 5 {
			p := s.connect()
			ranks[p] = p.startRank(t, rank, 5, time.Minute)
		}
		for p, done := range ranks {
			must(t, <-done)
			must(t, p.Close())
		}
	}
}

func TestJoinSurvivesARestart(t *testing.T) {
	for name, meanwhile := range outages {
		t.Run(name, func(t *testing.T) {
			s := startServer(t)
			s.ttl = shortTTL // A renewal finds that the keys are lost.
			early := s.connect()
			s.ttl = time.Hour
			ranks := []<-chan error{early.startRank(t, 2, 3, time.Minute)}
			early.awaitEntries(t, func(count int64) bool { return count > 0 })
			s.kill()
			during := s.connect()
			ranks = append(ranks, during.startRank(t, 0, 3, time.Minute))
			during.awaitLog(t, "does not answer")
			meanwhile(s)
			s.start()
			for _, done := range append(ranks, s.connect().startRank(t, 1, 3, time.Minute)) {
				must(t, <-done)
			}
		})
	}
}

func TestAbsentRankIsNamed(t *testing.T) {
	s := startServer(t)
	patient, hasty := s.connect(), s.connect()
	waiting := patient.startRank(t, 1, 3, time.Minute)
	hasty.awaitEntries(t, func(count int64) bool { return count > 0 })
	for _, done := range []<-chan error{waiting, hasty.startRank(t, 2, 3, 3*time.Second)} {
		err := <-done
		if failure, ok := errors.AsType[*group.Error](err); !ok || !errors.Is(err, group.ErrAbsent) || !slices.Equal(failure.Ranks, []int{0}) {
			t.Errorf("got %v; want rank 0 absent", err)
		}
	}
}

func TestAbsentEtcdIsNamed(t *testing.T) {
	s := startServer(t)
	s.kill()
	if err := <-s.connect().startRank(t, 0, 2, time.Second); err == nil || !strings.Contains(err.Error(), s.address) {
		t.Errorf("got %v; want an error that names %s", err, s.address)
	}
}
