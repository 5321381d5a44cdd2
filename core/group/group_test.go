package group

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group/internal/link"
)

func TestSplit(t *testing.T) {
	world := newWorld(t, 7)
	parts := derive(t, world, func(g *Group) (*Group, error) {
		if g.Rank() == 3 {
			return g.Split(soon(t), -1, 0)
		}
		return g.Split(soon(t), g.Rank()%2, -g.Rank()/4)
	})
	if parts[3] != nil || !slices.Equal(parts[0].members, []int{4, 6, 0, 2}) || parts[1].Rank() != 1 || parts[0].Name() == parts[1].Name() {
		t.Fatalf("got %v, %v and %v", parts[3], parts[0].members, parts[1].members)
	}
	// All count their groups alike, also the rank that got none.
	dups := derive(t, world, func(g *Group) (*Group, error) { return g.Dup(soon(t)) })
	all(t, world, (*Group).Close)
	all(t, dups, func(g *Group) error { return checkSum(soon(t), g, 21) })
	all(t, without(parts, 3), func(g *Group) error { return checkSum(soon(t), g, []int{12, 6}[g.JobRank(0)%2]) })

	must(t, parts[5].Close())
	wantError(t, parts[1].Barrier(soon(t)), ErrDead, "rank 0 (rank 5 of the job) closed the group")
	all(t, dups, func(g *Group) error { return checkSum(soon(t), g, 21) })
}

func TestNoCrosstalk(t *testing.T) {
	ctx, world := soon(t), newWorld(t, 3, onHosts(t))
	var wildcards []*core.Request
	for _, g := range world {
		wildcards = append(wildcards, g.Node().StartRecvTag(0, core.AnyTag, make([]byte, 1<<20)))
	}
	dups := derive(t, world, func(g *Group) (*Group, error) { return g.Dup(ctx) })
	all(t, slices.Concat(world, dups), func(g *Group) error {
		next, previous, got := (g.Rank()+1)%3, (g.Rank()+2)%3, make([]byte, 64)
		for i := range 50 {
			sum := []int{len(g.Name()) * i}
			err := errors.Join(g.Send(ctx, next, fmt.Append(nil, g.Name(), g.Rank(), i)), Allreduce(ctx, g, sum, sum, Sum))
			n, failed := g.Recv(ctx, previous, got)
			if err != nil || failed != nil || sum[0] != 3*len(g.Name())*i || string(got[:n]) != fmt.Sprint(g.Name(), previous, i) {
				return fmt.Errorf("group %s got %v and %q: %w", g.Name(), sum, got[:n], errors.Join(err, failed))
			}
		}
		return nil
	})
	if slices.ContainsFunc(wildcards, (*core.Request).Done) {
		t.Error("a receive of any tag took a group's message")
	}
	e, err := world[2].job.endpoint(ctx, 0)
	must(t, err)
	must(t, e.SendTag(ctx, 7, []byte("the user's")))
	if status, err := wildcards[0].Wait(ctx); err != nil || status.Tag != 7 {
		t.Errorf("got %+v, %v", status, err)
	}
}

func TestSendAndRecv(t *testing.T) {
	for _, world := range [][]*Group{newWorld(t, 3), newWorld(t, 3, overTCP(t))} {
		ctx, from, to := soon(t), world[1], world[2]
		large, buffer := bytes.Repeat([]byte("0123456"), 1<<18), make([]byte, 2<<20)
		waitInVain := func() {
			_, err := to.Recv(after(t, 10*time.Millisecond), 1, buffer)
			wantError(t, err, context.DeadlineExceeded, "while waiting for rank 1")
		}
		waitInVain()
		must(t, from.Send(ctx, 2, nil))
		if n, err := to.Recv(ctx, 1, buffer); n != 0 || err != nil {
			t.Fatalf("got %d, %v", n, err)
		}
		waitInVain()

		sent := make(chan error)
		go func() {
			sent <- errors.Join(from.Send(ctx, 2, large), from.Send(ctx, 2, large), from.Send(ctx, 2, []byte("last")), from.Close())
		}()
		if n, err := to.Recv(ctx, 1, buffer[:5]); n != len(large) || !errors.Is(err, core.ErrShortBuffer) {
			t.Fatalf("got %d, %v", n, err)
		}
		if n, err := to.Recv(ctx, 1, buffer); err != nil || !bytes.Equal(buffer[:n], large) {
			t.Fatalf("got %d, %v", n, err)
		}
		must(t, <-sent)
		if n, err := to.Recv(ctx, 1, buffer); err != nil || string(buffer[:n]) != "last" {
			t.Fatalf("after the sender's end, got %d, %v", n, err)
		}
		_, err := to.Recv(ctx, 1, buffer)
		wantBlame(t, err, ErrDead, 1)
	}
}

func TestRecvFromARankThatLeftWithoutAWord(t *testing.T) {
	t.Parallel()
	world := newWorld(t, teamSize+1)
	must(t, world[1].Close())
	_, err := world[2].Recv(soon(t), 1, nil)
	wantBlame(t, err, ErrDead, 1)
}

func TestAMessageBrokenOffFailsTheGroup(t *testing.T) {
	world := newWorld(t, 2)
	must(t, world[0].Send(soon(t), 1, nil))
	_, err := world[1].Recv(soon(t), 0, nil)
	must(t, err)
	firstByte := func() bool { _, err := world[1].mailStream(0, false).conn.Read(make([]byte, 1)); return err == nil }
	wantError(t, world[0].Send(deadlineOnce(t, firstByte), 1, make([]byte, 1<<20)), context.DeadlineExceeded, "rank 0 broke off a message")
	wantBlame(t, world[1].Barrier(soon(t)), ErrGaveUp, 0)
}

func TestEndpointsOpenWhenFirstNeeded(t *testing.T) {
	world := newWorld(t, teamSize+1)
	endpoint := func() uint64 { return world[1].Node().Snapshot().Groups[0].Members[3].Endpoint }
	if all(t, world, func(g *Group) error { return checkSum(soon(t), g, 36) }); endpoint() != 0 {
		t.Fatal("two ranks that have had nothing to say are connected")
	}
	if must(t, world[1].Send(soon(t), 3, nil)); endpoint() == 0 {
		t.Fatal("the snapshot lacks the endpoint")
	}
}

func TestRanksOfAHostStayTogether(t *testing.T) {
	j := &job{}
	var members []int
	for rank := range 20 {
		j.claims, members = append(j.claims, &claim{Address: fmt.Sprintf("10.0.0.%d:%d", rank%2, rank)}), append(members, rank)
	}
	got := formTeams(j.byHost(members), 19)
	if !slices.Equal(got.own, []int{17, 19}) || !slices.Equal(got.captains, []int{0, 16, 1, 17}) || got.place != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestLocalRanksReduceInSharedMemoryWithoutAllocating(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("shared memory needs Linux")
	}
	for _, length := range []int{2, 1 << 16} {
		ctx, world := soon(t), newWorld(t, 2)
		sum := func(g *Group) func() {
			data := make([]float32, length)
			return func() {
				if err := Allreduce(ctx, g, data, data, Sum); err != nil {
					t.Error(err)
				}
			}
		}
		// The count is the whole process's, so the nodes' own ticks can only add to it, and do in a run that is slow.
		const runs = 500
		allocations := 1.0
		for try := 0; try < 5 && allocations > 0; try++ {
			all(t, world, func(g *Group) error {
				if call := sum(g); g.Rank() == 0 {
					allocations = testing.AllocsPerRun(runs, call)
				} else {
					for range runs + 1 {
						call()
					}
				}
				return nil
			})
		}
		if allocations > 0 {
			t.Errorf("%v allocations for each allreduce of %d", allocations, length)
		}
		if _, shared := world[0].links[1].(*link.Shared); !shared {
			t.Error("the link is a stream")
		}
	}
}

func BenchmarkAllreduce(b *testing.B) {
	for _, size := range []int{8, 1 << 10, 1 << 20, 16 << 20} {
		b.Run(fmt.Sprint(size, " bytes"), func(b *testing.B) {
			world := newWorld(b, 2)
			b.SetBytes(int64(size))
			b.ResetTimer()
			all(b, world, func(g *Group) (err error) {
				dst, src := make([]float32, size/4), slices.Repeat([]float32{1}, size/4)
				for i := 0; i < b.N && err == nil; i++ {
					err = Allreduce(b.Context(), g, dst, src, Sum)
				}
				return err
			})
		})
	}
}
