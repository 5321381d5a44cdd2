package costs

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/bench/internal/role"
	"github.com/wasmlane/wasmlane/core/group"
)

// RankRole is the role of a process that joins a job. It takes RANK SIZE MASTER.
const RankRole = "rank"

// Rank plays RankRole. It keeps the built-in policy, as a plain Join does.
func Rank(args []string) error {
	if len(args) != 3 {
		return fmt.Errorf("got %q; want RANK SIZE MASTER", args)
	}
	slog.SetLogLoggerLevel(slog.LevelError) // Ranks are killed at the end, of which each would warn.
	config := group.Config{Master: args[2]}
	if _, err := fmt.Sscan(args[0]+" "+args[1], &config.Rank, &config.Size); err != nil {
		return err
	}
	g, err := group.Join(context.Background(), config)
	if err == nil {
		err = g.Barrier(context.Background())
	}
	if err != nil {
		return err
	}
	return role.Greet("joined")
}

// joining times a job from the start of its first process until all are through a first barrier.
func joining(l *lab) ([]Figure, error) {
	var times []float64
	for range l.Rounds {
		elapsed, err := timeJoin(l.ctx, l.Ranks)
		if err != nil {
			return nil, err
		}
		times = append(times, millis(elapsed))
	}
	return []Figure{medianMillis(fmt.Sprintf("%d processes start, join and pass a barrier", l.Ranks), 2000, times)}, nil
}

// freeMaster returns an address for a job's store. No rank listens on that host, so none can be given its port.
func freeMaster() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

func timeJoin(ctx context.Context, size int) (time.Duration, error) {
	master, err := freeMaster()
	if err != nil {
		return 0, err
	}
	ranks := make([]*role.Process, size)
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for _, p := range ranks {
			if p != nil {
				p.Stop()
			}
		}
	}()
	var starts errgroup.Group
	start := time.Now()
	for rank := range ranks {
		starts.Go(func() (err error) {
			if ranks[rank], err = role.Start(ctx, RankRole, strconv.Itoa(rank), strconv.Itoa(size), master); err != nil {
				cancel()
			}
			return err
		})
	}
	err = starts.Wait()
	return time.Since(start), err
}
