package costs

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/core"
)

// Each is set beside the same calls with nothing else going on, or of one size.
var loads = []Workload{
	{Family: Load, Name: "Send of mixed sizes with this mean", Sizes: []int{1 << 10, 64 << 10}, Beside: plainSend, run: trial.sendMixed},
	{Family: Load, Name: "Send both ways at once in sum", Sizes: smallAndLarge, Beside: plainSend, run: trial.sendBothWays},
	{Family: Load, Name: "Send from 8 processes to one in sum", Sizes: smallAndLarge, Beside: plainSend, crew: 7, run: trial.receiveFromCrew},
	{Family: Load, Name: "round trip beside a flood of 1 KiB tags", Sizes: []int{smallSize}, Trips: true, Beside: tagTrip, run: beside(1 << 10)},
	{Family: Load, Name: "round trip beside a flood of 16 MiB tags", Sizes: []int{smallSize}, Trips: true, Beside: tagTrip, run: beside(16 << 20)},
}

// sendMixed sends sizes that are spread evenly in their logarithm, over a factor of 4,096, in a shuffled order.
// Its rate is in messages of the mean size, so that the bytes come out right wherever it stops.
func (t trial) sendMixed() (Timing, error) {
	const count, span = 256, 4096
	payloads := make([][]byte, count)
	largest := float64(len(t.payload)) * math.Log(span)
	memory := t.buffers.of(receiveOrder{Size: int(largest)})
	for i, place := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
		payloads[place] = memory[:int(largest/math.Pow(span, (float64(i)+0.5)/count))]
	}
	sent, bytes := 0, 0
	timing, err := t.rate(func() error {
		payload := payloads[sent%count]
		sent, bytes = sent+1, bytes+len(payload)
		return t.ep.Send(t.ctx, countID, nil, payload)
	}, t.confirmSends)
	timing.PerSecond *= float64(bytes) / float64(sent*len(t.payload))
	return timing, err
}

func (t trial) sendBothWays() (Timing, error) {
	return t.together(append(t.floods(), func() (int, error) {
		return sendFor(t.ctx, t.node, t.ep, floodOrder{Counter: countID, Length: t.length}, t.payload)
	}))
}

func (t trial) receiveFromCrew() (Timing, error) { return t.together(t.floods()) }

// floods returns, for each peer, what has it send to a counter of its own here.
func (t trial) floods() (senders []func() (int, error)) {
	for i, p := range t.crew {
		order := floodOrder{countID + 2*core.HandlerID(i+1), len(t.payload), t.length}
		serveCount(t.node, order.Counter)
		senders = append(senders, func() (int, error) { return flood.Call(t.ctx, p.ep, order) })
	}
	return senders
}

// together is the rate of all that the senders confirmed, until the last of them had done so.
func (t trial) together(senders []func() (int, error)) (Timing, error) {
	var all errgroup.Group
	var total atomic.Int64
	start := time.Now()
	for _, send := range senders {
		all.Go(func() error {
			sent, err := send()
			total.Add(int64(sent))
			return err
		})
	}
	err := all.Wait()
	return perSecond(int(total.Load()), start), err
}

// beside times round trips while another goroutine sends as fast as it can on the same endpoint.
func beside(size int) func(trial) (Timing, error) {
	return func(t trial) (Timing, error) {
		order := receiveOrder{Tag: workTag + 1, Size: size}
		if _, err := takeTags.Call(t.ctx, t.ep, order); err != nil {
			return Timing{}, err
		}
		payload, flowing := t.buffers.of(order), make(chan struct{})
		var over atomic.Bool
		var load errgroup.Group
		load.Go(func() error {
			sent, err := 1, t.ep.SendTag(t.ctx, order.Tag, payload)
			for close(flowing); err == nil && !over.Load(); sent++ {
				err = t.ep.SendTag(t.ctx, order.Tag, payload)
			}
			return errors.Join(err, t.endTags(order.Tag, sent))
		})
		<-flowing
		timing, err := t.bounceTags()
		over.Store(true)
		return timing, errors.Join(err, load.Wait())
	}
}
