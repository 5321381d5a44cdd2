package costs

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/wasmlane/wasmlane/plugins/stock"
)

// laneFailure cuts the TCP lane that carries the traffic both ways, with shm up beside it.
func laneFailure(l *lab) ([]Figure, error) {
	p, err := l.start(stock.PreferTCP)
	if err != nil {
		return nil, err
	}
	gaps := make([]float64, 4*l.Rounds)
	for i := range gaps {
		if gaps[i], err = l.cutOnce(p); err != nil {
			return nil, err
		}
	}
	return []Figure{medianMillis("Traffic resumes after a lane's reported failure", 10, gaps)}, nil
}

func (l *lab) cutOnce(p pair) (float64, error) {
	ctx, cut := context.WithCancel(l.ctx)
	defer cut()
	address, err := relay(ctx, p.address)
	if err != nil {
		return 0, err
	}
	ep, err := l.dial(p.node, address, "tcp")
	if err != nil {
		return 0, err
	}
	defer ep.Close()
	trip, err := l.roundTrips(ep)
	if err != nil {
		return 0, err
	}
	return longestGap(trip, func() error {
		cut()
		// The failure must fall inside the time that is watched.
		return l.until("traffic to leave the cut lane", func() bool { return uses(ep, "shm") })
	})
}

// relay forwards one connection to target. When ctx ends it closes both sides, and takes no other.
func relay(ctx context.Context, target string) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return "", errors.Join(err, listener.Close())
	}
	context.AfterFunc(ctx, func() {
		listener.Close()
		far.Close()
	})
	go func() {
		near, err := listener.Accept()
		listener.Close()
		if err != nil {
			return
		}
		defer near.Close()
		go func() { _, _ = io.Copy(far, near) }() // The endpoint sees any failure.
		_, _ = io.Copy(near, far)
	}()
	return listener.Addr().String(), nil
}
