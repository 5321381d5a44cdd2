// Training fits a classifier by data-parallel gradient descent. Each rank holds
// a share of the samples, and one allreduce a step sums the gradients. The result
// is that of one process, but for rounding, whatever the number of ranks.
//
//	wasmlane run -n 4 -- go run ./examples/training
//
// It runs unchanged under torchrun, mpirun and srun.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/wasmlane/wasmlane/core/group"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	world, err := group.Join(ctx, group.Config{})
	if err != nil {
		return err
	}
	defer world.Close()

	var share []sample
	for i := world.Rank(); i < samples; i += world.Size() {
		share = append(share, newSample(i))
	}
	var weights vector
	for range steps {
		gradient := weights.gradient(share)
		// Every rank gets the same bits, so the copies of the model never drift apart.
		if err := group.Allreduce(ctx, world, gradient[:], gradient[:], group.Sum); err != nil {
			return err
		}
		weights.descend(gradient)
	}
	fmt.Println(weights)
	return nil
}
