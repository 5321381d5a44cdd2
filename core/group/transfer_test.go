package group

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group/internal/link"
)

// A rank that sent more than a window takes, before it received, would wait for a peer who does the same.
func TestExchangesNeverOutrunAStreamsWindow(t *testing.T) {
	// With these the windows stay at 64 KiB, stop at 512 KiB, and grow in full.
	for _, backlog := range []int{1, 512 << 10, 0} {
		for size := 2; size <= 3; size++ {
			t.Run(fmt.Sprint(size, " ranks with a backlog of ", backlog), func(t *testing.T) {
				world := newWorld(t, size, onNode(t, core.Config{Lanes: []string{"tcp"}, Limits: core.Limits{Backlog: backlog}}))
				random, ctx := rand.New(rand.NewPCG(1, 2)), soon(t)
				data := make([]byte, size*(lead+stride*link.PieceSize))
				_, _ = rand.NewChaCha8([32]byte{}).Read(data)
				for round := range 24 {
					length := (1+random.IntN(2*stride))*link.PieceSize - 16*random.IntN(3)
					if round%12 == 11 {
						length = len(data) / size
					}
					all(t, world, func(g *Group) error {
						want := data[:size*length]
						got := make([]byte, len(want))
						err := Allgather(ctx, g, got, g.block(want, g.Rank()))
						if err == nil && !slices.Equal(got, want) {
							err = fmt.Errorf("blocks of %d bytes came wrong", length)
						}
						return err
					})
				}
			})
		}
	}
}
