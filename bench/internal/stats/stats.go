// Package stats sums up repeated measurements.
package stats

import "slices"

// Median returns the middle of values, which must not be empty.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Percentile returns the least of values that percent of them do not exceed.
func Percentile(values []float64, percent int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)*percent+99)/100-1]
}

// Spread is the range as a percentage of the median.
func Spread(values []float64) float64 {
	return 100 * (slices.Max(values) - slices.Min(values)) / Median(values)
}
