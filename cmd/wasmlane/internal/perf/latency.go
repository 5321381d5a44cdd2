package perf

import (
	"context"
	"time"
)

// A player is one goroutine's part of a latency test: a message out, and its answer back.
type player struct {
	ping, pong func(context.Context) error
}

// latency runs a latency test. A sample is a round trip divided by legs.
func latency(legs int, players []player) runner {
	return func(ctx context.Context, p *phase) error {
		return p.share(ctx, len(players), func(ctx context.Context, i, trips int) error {
			return players[i].play(ctx, p, trips, legs)
		})
	}
}

// play reads the clock while the ping travels, so the time from one reading to the next
// is a whole round trip. The first ping and the last pong together make one more.
func (pl player) play(ctx context.Context, p *phase, trips, legs int) error {
	var firstPing time.Duration
	before := p.now()
	for trip := 1; ; trip++ {
		if err := pl.ping(ctx); err != nil {
			return err
		}
		now := p.now()
		if trip == 1 {
			firstPing = now - before
		} else {
			p.times.record(now-before, legs)
		}
		before = now
		last := trip == trips || now >= p.duration || ctx.Err() != nil
		if err := pl.pong(ctx); err != nil {
			return err
		}
		if last {
			p.times.record(firstPing+p.now()-before, legs)
			p.sent.Add(uint64(trip))
			return ctx.Err()
		}
	}
}
