package main

import (
	"math"
	"math/rand/v2"
)

const (
	samples      = 10_007
	steps        = 200
	learningRate = 2.0
)

// A vector holds a sample's features, or the weights of a logistic regression on them.
type vector [4]float64

// truth made the labels, so training should come near it.
var truth = vector{1.5, -2, 0.5, 1}

type sample struct {
	features vector
	label    float64
}

// newSample stands in for reading sample i of a data set.
func newSample(i int) (s sample) {
	random := rand.New(rand.NewPCG(1, uint64(i)))
	for j := range s.features {
		s.features[j] = random.NormFloat64()
	}
	if random.Float64() < truth.predict(s.features) {
		s.label = 1
	}
	return s
}

func (w *vector) predict(features vector) float64 {
	var score float64
	for j, x := range features {
		score += w[j] * x
	}
	return 1 / (1 + math.Exp(-score))
}

// gradient is that of the loss summed over share. Sums add up across unequal shares, where means would not.
func (w *vector) gradient(share []sample) (sum vector) {
	for _, s := range share {
		miss := w.predict(s.features) - s.label
		for j, x := range s.features {
			sum[j] += miss * x
		}
	}
	return sum
}

// descend takes one step against the gradient of all samples.
func (w *vector) descend(gradient vector) {
	for j, slope := range gradient {
		w[j] -= learningRate * slope / samples
	}
}
