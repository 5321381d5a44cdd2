package costs

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

const (
	fewTags = 10
	// matchesAtOnce is how many matches one sample times.
	matchesAtOnce = 8
)

// A queue is the tags that wait at a receiver. Both ends are in this process and
// one goroutine drives them, so that little but matching is timed.
type queue struct {
	*lab
	out, in  *core.Endpoint
	buffer   []byte
	requests []*core.Request
}

// A way is how tags wait: refill makes them wait, and match is what is timed.
type way struct {
	name          string
	refill, match func(q *queue, tags []uint64) error
}

var ways = []way{
	{"posted receives", (*queue).post, (*queue).complete},
	{"unexpected messages", (*queue).deliver, (*queue).receive},
}

func tagMatching(l *lab) (figures []Figure, err error) {
	for _, w := range ways {
		few, err := l.newQueue(w, fewTags)
		if err != nil {
			return nil, err
		}
		many, err := l.newQueue(w, l.Tags)
		if err != nil {
			return nil, err
		}
		withFew, withMany, err := alternate(l.Rounds, few, many)
		if err != nil {
			return nil, err
		}
		figures = append(figures, Figure{fmt.Sprintf("Exact tag match with %d %s", l.Tags, w.name), stats.Median(withMany) / stats.Median(withFew), 3, "×",
			fmt.Sprintf("%.0f ns against %.0f with %d, in random order", stats.Median(withMany), stats.Median(withFew), fewTags)})
		l.clear()
	}
	return figures, nil
}

// newQueue makes depth tags wait, and returns what measures the nanoseconds of one match.
func (l *lab) newQueue(w way, depth int) (func() (float64, error), error) {
	q := &queue{lab: l, buffer: make([]byte, smallSize), requests: make([]*core.Request, depth)}
	tags := make([]uint64, depth)
	for i := range tags {
		tags[i] = uint64(i)
	}
	if err := q.connect(); err != nil {
		return nil, err
	}
	if err := w.refill(q, tags); err != nil {
		return nil, err
	}
	// The oldest stays for good, and so is never the hit.
	tags, random := tags[1:], rand.New(rand.NewPCG(1, 2))
	return func() (float64, error) {
		var samples []float64
		for began := time.Now(); len(samples) < 100 || time.Since(began) < l.Run/2; {
			for i := range matchesAtOnce {
				j := i + random.IntN(len(tags)-i)
				tags[i], tags[j] = tags[j], tags[i]
			}
			start := time.Now()
			err := w.match(q, tags[:matchesAtOnce])
			samples = append(samples, float64(time.Since(start))/matchesAtOnce)
			if err == nil {
				err = w.refill(q, tags[:matchesAtOnce])
			}
			if err != nil {
				return 0, err
			}
		}
		return stats.Median(samples), nil
	}, nil
}

func (q *queue) connect() error {
	receiver, err := q.open(stock.Default)
	if err != nil {
		return err
	}
	sender, err := q.open(stock.Default)
	if err != nil {
		return err
	}
	address, err := receiver.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}
	if q.out, err = q.dial(sender, address, "shm"); err == nil {
		q.in = receiver.Endpoints()[0]
	}
	return err
}

func (q *queue) post(tags []uint64) error {
	for _, tag := range tags {
		q.requests[tag] = q.in.StartRecvTag(tag, core.ExactTag, q.buffer)
	}
	return nil
}

// complete is timed with its sends, since a posted receive is matched as its message arrives.
func (q *queue) complete(tags []uint64) error {
	err := q.send(tags)
	for i := 0; i < len(tags) && err == nil; i++ {
		_, err = q.requests[tags[i]].Wait(q.ctx)
	}
	return err
}

var tagPayload = make([]byte, smallSize)

func (q *queue) send(tags []uint64) (err error) {
	for i := 0; i < len(tags) && err == nil; i++ {
		err = q.out.SendTag(q.ctx, tags[i], tagPayload)
	}
	return err
}

func (q *queue) deliver(tags []uint64) error {
	err := q.send(tags)
	if err == nil {
		_, err = q.in.ProbeTag(q.ctx, tags[len(tags)-1], core.ExactTag)
	}
	return err
}

func (q *queue) receive(tags []uint64) (err error) {
	for i := 0; i < len(tags) && err == nil; i++ {
		_, err = q.in.RecvTag(q.ctx, tags[i], core.ExactTag, q.buffer)
	}
	return err
}
