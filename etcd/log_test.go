package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// read returns the first count different entries of a job's log.
func (p process) read(t *testing.T, job string, count int) (entries []string) {
	ctx, cancel := context.WithCancel(soon(t))
	defer cancel()
	err := p.Watch(ctx, job, func(entry []byte) {
		if !slices.Contains(entries, string(entry)) {
			entries = append(entries, string(entry))
		}
		if len(entries) >= count {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("after %q: %v", entries, err)
	}
	return entries
}

func TestEveryReaderSeesOneOrder(t *testing.T) {
	s := startServer(t)
	const writers, each = 4, 10
	must(t, s.connect().Append(soon(t), "job/other", []byte("stray")))
	var seen [writers][]string
	var all sync.WaitGroup
	for i := range writers {
		p := s.connect()
		all.Go(func() { seen[i] = p.read(t, "job", writers*each) })
		all.Go(func() {
			for n := range each {
				if err := p.Append(soon(t), "job", fmt.Append(nil, i, n)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	late := s.connect().read(t, "job", writers*each)
	for _, entries := range seen {
		if !slices.Equal(entries, late) || slices.Contains(entries, "stray") {
			t.Errorf("one reader saw %q\nand a late one %q", entries, late)
		}
	}
}

func TestEntriesOfARankThatHasFinishedAreStillRead(t *testing.T) {
	s := startServer(t)
	quick, slow, next := s.connect(), s.connect(), s.connect()
	must(t, quick.Append(soon(t), "job", []byte("quick")))
	must(t, slow.Append(soon(t), "job", []byte("slow")))
	must(t, quick.Close())
	if got := slow.read(t, "job", 2); !slices.Equal(got, []string{"quick", "slow"}) {
		t.Errorf("the slow rank read %q", got)
	}
	must(t, slow.Close())
	must(t, next.Append(soon(t), "job", []byte("next")))
	if got := next.read(t, "job", 1); !slices.Equal(got, []string{"next"}) {
		t.Errorf("the next job of that name read %q", got)
	}
}

func TestWatchSurvivesCompaction(t *testing.T) {
	p := startServer(t).connect()
	must(t, p.Append(soon(t), "job", []byte("entry")))
	put, err := p.client.Put(soon(t), "other", "")
	must(t, err)
	_, err = p.client.Compact(soon(t), put.Header.Revision)
	must(t, err)
	if got := p.read(t, "job", 1); !slices.Equal(got, []string{"entry"}) {
		t.Errorf("read %q", got)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	s := startServer(t)
	p := s.connect()
	if err := p.Append(soon(t), "job", make([]byte, 3<<20)); err == nil || !strings.Contains(err.Error(), "larger than max") {
		t.Errorf("a huge entry: %v", err)
	}
	must(t, p.Append(soon(t), "job", []byte("small")))
	if _, err := New(p.client, Config{TTL: 10}); err == nil {
		t.Error("a TTL of 10ns was accepted")
	}
	s.kill()
	if err := p.Append(within(t, 100*time.Millisecond), "job", nil); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), s.address) {
		t.Errorf("without etcd: %v", err)
	}
	if err := p.Close(); err == nil {
		t.Error("Close did not say that the keys remain")
	}
	if err := p.Watch(soon(t), "job", func([]byte) {}); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
