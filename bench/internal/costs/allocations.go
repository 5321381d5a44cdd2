package costs

import (
	"errors"
	"fmt"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// noAllocation is 0, but for what timers and the counting itself allocate meanwhile.
const noAllocation = 0.01

// allocations counts what both processes allocate for each small operation.
func allocations(l *lab) (figures []Figure, err error) {
	for _, lane := range []string{"shm", "tcp"} {
		p, err := l.connect(stock.Default, lane, lane)
		if err != nil {
			return nil, err
		}
		var key core.Key
		trip, err := l.roundTrips(p.ep)
		marshalled, keyErr := p.ep.Call(l.ctx, keyMethod, nil)
		if err := errors.Join(err, keyErr, key.UnmarshalBinary(marshalled)); err != nil {
			return nil, err
		}
		buffer := make([]byte, smallSize)
		each := func(operation func() error) func(int) error {
			return func(n int) error { return repeat(n, operation) }
		}
		send := each(func() error { return p.ep.Send(l.ctx, countID, nil, buffer) })
		for _, c := range []struct {
			name string
			run  func(n int) error
		}{
			{"send and its receive", func(n int) error { return errors.Join(send(n), l.confirm(p, n)) }},
			{"tagged send and receive each way", each(trip)},
			{"put", each(func() error { return p.ep.Put(l.ctx, key, 0, buffer) })},
			{"get", each(func() error { return p.ep.Get(l.ctx, key, 0, buffer) })},
		} {
			here, there, err := l.countMallocs(p.ep, c.run)
			if err != nil {
				return nil, err
			}
			figures = append(figures, Figure{fmt.Sprintf("Allocations per small %s, %s", c.name, lane), here + there, noAllocation, "",
				fmt.Sprintf("%.4f here and %.4f at the peer", here, there)})
		}
		l.clear()
	}
	return figures, nil
}

func (l *lab) countMallocs(ep *core.Endpoint, run func(n int) error) (here, there float64, err error) {
	n := 10_000 * l.Rounds
	if err := run(n); err != nil {
		return 0, 0, err
	}
	peerBefore, errBefore := l.askNumber(ep, mallocsMethod)
	before := mallocs()
	err = run(n)
	after := mallocs()
	peerAfter, errAfter := l.askNumber(ep, mallocsMethod)
	return float64(after-before) / float64(n), float64(peerAfter-peerBefore) / float64(n), errors.Join(errBefore, err, errAfter)
}
