package view

import (
	"math"
	"time"

	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// A measure is something to chart.
type measure struct {
	title, note string
	// each gives a span's values.
	each   func(span monitor.Span, give give)
	format func(float64) string
	// top rounds the largest value up to the chart's upper edge.
	top                func(float64) float64
	filled, marksSwaps bool
}

// give takes one value, with the name and kind of its line.
type give = func(name, kind string, value float64)

var (
	throughput = throughputOf("All endpoints, both directions", monitor.Rate.Total)
	// What one node of a job sends, another receives.
	jobThroughput = throughputOf("Sent by all nodes", func(r monitor.Rate) float64 { return r.Sent })

	messageRate = measure{
		title: "Message rate", note: "A batch is one message, with many payloads", format: perSecond, top: roundUpDecimal(10), filled: true,
		each: func(span monitor.Span, give give) {
			give("payloads sent", "payloads", span.Payloads)
			give("sent", "sent", span.Messages.Sent)
			give("received", "received", span.Messages.Received)
		},
	}
	latency = measure{
		title: "Latency", note: "Mean round trip of each lane's probes", top: roundUpDecimal(float64(time.Microsecond)), marksSwaps: true,
		format: func(ns float64) string { return duration(time.Duration(ns)) },
		each: func(span monitor.Span, give give) {
			for _, lane := range span.Lanes {
				if lane.RoundTrip > 0 {
					give(lane.Name, lane.Kind, float64(lane.RoundTrip))
				}
			}
		},
	}
	errorRate = measure{
		title: "Errors", note: "Of every class", format: perSecond, top: roundUpDecimal(1), filled: true,
		each: func(span monitor.Span, give give) { give("errors", "errors", span.Errors) },
	}
)

func throughputOf(note string, counted func(monitor.Rate) float64) measure {
	return measure{
		title: "Throughput", note: note, format: rate, filled: true, marksSwaps: true,
		// A power of two reads well in KiB and seldom changes.
		top: func(peak float64) float64 { return math.Exp2(math.Ceil(math.Log2(max(peak, 1024)))) },
		each: func(span monitor.Span, give give) {
			for _, lane := range span.Lanes {
				give(lane.Name, lane.Kind, counted(lane.Bytes))
			}
		},
	}
}

// roundUpDecimal rounds to 1, 2 or 5 times a power of ten, and to no less than least.
func roundUpDecimal(least float64) func(float64) float64 {
	return func(peak float64) float64 {
		peak = max(peak, least)
		power := math.Pow(10, math.Floor(math.Log10(peak)))
		for _, factor := range []float64{1, 2, 5} {
			if factor*power >= peak {
				return factor * power
			}
		}
		return 10 * power
	}
}
