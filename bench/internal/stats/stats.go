// Package stats sums up repeated measurements.
package stats

import "slices"

// Median returns the middle of values, which must not be empty.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Spread is the range as a percentage of the median.
func Spread(values []float64) float64 {
	return 100 * (slices.Max(values) - slices.Min(values)) / Median(values)
}
