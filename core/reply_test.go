package core

import (
	"bytes"
	"testing"
)

func TestALargeReplyFreesItsBufferWhetherOrNotThePeerIsReady(t *testing.T) {
	t.Parallel()
	const size = 3 << 20
	eachLane(t, func(t *testing.T, p pair) {
		ctx, ready, received := soon(t), make(chan struct{}, 1), make(chan []byte)
		p.server.HandleOffer(9, func(o Offer) {
			<-ready
			got := make([]byte, o.Size)
			if err := o.Receive(ctx, got); err != nil {
				t.Error(err)
			}
			received <- got
		})
		for round, late := range []bool{true, false, false, true} {
			if !late {
				ready <- struct{}{}
			}
			buffer := bytes.Repeat([]byte{byte(round + 1)}, size)
			must(t, (&Message{Endpoint: p.out}).Reply(9, nil, buffer))
			if clear(buffer); late {
				ready <- struct{}{}
			}
			if got := receive(t, received); bytes.Count(got, []byte{byte(round + 1)}) != size {
				t.Fatalf("reply %d was read from its buffer after Reply had returned", round)
			}
			must(t, p.out.Flush(ctx))
		}
	})
}
