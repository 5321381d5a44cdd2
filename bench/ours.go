package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
)

// runOurs runs `wasmlane perf` as a user would: unpinned, with its default wasm policy.
func runOurs(ctx context.Context, r row) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	args := fmt.Sprintf("perf %s --lane %s --size %d --duration %v --json", r.ours, r.lane, r.size, *runLength)
	out, err := output(exec.CommandContext(ctx, *wasmlanePath, strings.Fields(args)...))
	if err != nil {
		return sample{}, err
	}
	return parseOurs(out, r.lane)
}

func parseOurs(out []byte, lane string) (sample, error) {
	var line struct {
		Lane     string  `json:"lane"`
		Median   float64 `json:"p50_us"`
		Messages float64 `json:"msgs_per_s"`
	}
	if err := json.Unmarshal(out, &line); err != nil {
		return sample{}, fmt.Errorf("wasmlane printed %q: %w", out, err)
	}
	if line.Lane != lane {
		return sample{}, fmt.Errorf("the payload went by %q and not by %s", line.Lane, lane)
	}
	return sample{line.Median, line.Messages}, nil
}
