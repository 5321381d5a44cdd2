package perf

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
)

// A result is one size's figures. The JSON names are a stable interface.
type result struct {
	Test     string  `json:"test"`
	Lane     string  `json:"lane"`
	Size     int     `json:"size"`
	P50      float64 `json:"p50_us"`
	P99      float64 `json:"p99_us"`
	Messages float64 `json:"msgs_per_s"`
	MiB      float64 `json:"mib_per_s"`
	Errors   uint64  `json:"errors"`
}

// A report prints each result as it comes, as a row of a table or as JSON.
type report struct {
	to     io.Writer
	json   bool
	headed bool
}

func (r *report) add(row result) error {
	if r.json {
		return json.NewEncoder(r.to).Encode(row)
	}
	if !r.headed {
		r.headed = true
		fmt.Fprintf(r.to, "%-10s %-4s %10s %11s %11s %15s %10s %6s\n",
			"test", "lane", "bytes", "p50 µs", "p99 µs", "messages/s", "MiB/s", "errors")
	}
	_, err := fmt.Fprintf(r.to, "%-10s %-4s %10d %11.3f %11.3f %15s %10.1f %6d\n",
		row.Test, row.Lane, row.Size, row.P50, row.P99, humanize.FormatFloat("#,###.#", row.Messages), row.MiB, row.Errors)
	return err
}
