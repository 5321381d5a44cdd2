package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os/exec"
)

// measure runs each of the group's contenders once in every round.
func (g group) measure(ctx context.Context) (results []result, err error) {
	shared := g[0].setting
	var order []contender
	runners := map[contender]runner{}
	for _, r := range g {
		for _, c := range []contender{r.ours, r.peer} {
			if runners[c] != nil {
				continue
			}
			if runners[c], err = c.prepare(ctx, shared); err != nil {
				return nil, err
			}
			order = append(order, c)
		}
	}
	figures := map[contender][]float64{}
	for round := range *rounds {
		progress := fmt.Sprintf("%s, round %d, %s:", g[0].name, round+1, shared.metric.unit)
		for _, c := range order {
			measured, err := runners[c](ctx)
			if err != nil {
				return nil, err
			}
			figure := shared.metric.of(measured, shared.size)
			figures[c] = append(figures[c], figure)
			progress += fmt.Sprintf(" %v %.3f;", c, figure)
		}
		log.Print(progress)
	}
	for _, r := range g {
		results = append(results, result{r, figures[r.ours], figures[r.peer]})
	}
	return results, nil
}

// output runs cmd and returns its standard output. An error holds all that it printed.
func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return stdout, nil
}
