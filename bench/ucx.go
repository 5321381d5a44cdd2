package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// calibrateUCX finds the iterations that fill a run, because ucx_perftest takes no duration.
func calibrateUCX(ctx context.Context, s setting, test string) (int, error) {
	probe, err := runUCX(ctx, s, test, min(50_000, max(20, (256<<20)/max(s.size, 1))))
	return max(20, int(iterationsInRun(s, probe))), err
}

func iterationsInRun(s setting, measured sample) float64 {
	iterations := measured.messagesPerSecond * runLength.Seconds()
	if s.metric.lowerIsBetter {
		return iterations / 2 // An iteration is a round trip, and its rate counts both messages.
	}
	return iterations
}

// splitUCX parts a contender's arguments into the whole environment that it adds, and its options.
func splitUCX(lane, test string) (env, options []string) {
	words := strings.Fields(test)
	first := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	return append([]string{"UCX_TLS=" + lane, "UCX_NET_DEVICES=lo"}, words[:first]...), words[first:]
}

// runUCX runs a pinned server and client, with a warm-up of a tenth.
func runUCX(ctx context.Context, s setting, test string, iterations int) (sample, error) {
	env, options := splitUCX(s.lane, test)
	command := func(args ...string) func(context.Context) *exec.Cmd {
		return func(ctx context.Context) *exec.Cmd {
			cmd := exec.CommandContext(ctx, *ucxPath, args...)
			cmd.Env = append(os.Environ(), env...)
			return cmd
		}
	}
	args := fmt.Sprintf("127.0.0.1 -c 1 -p %d -f -v -s %d -n %d -w %d", peerPort, s.size, iterations, iterations/10)
	out, err := serveOneClient(ctx, command("-c", "0", "-p", strconv.Itoa(peerPort)), command(append(strings.Fields(args), options...)...))
	if err != nil {
		return sample{}, err
	}
	return parseUCX(string(out))
}

// parseUCX reads the CSV heading and the row beneath it, among any log lines.
func parseUCX(out string) (sample, error) {
	var heading []string
	for line := range strings.Lines(out) {
		cells := strings.Split(strings.TrimSpace(line), ",")
		median, mean, messages := slices.Index(heading, "50.0_percentile_lat"), slices.Index(heading, "overall_lat"), slices.Index(heading, "overall_mr")
		if slices.Contains(cells, "iterations") {
			heading = cells
		} else if len(cells) == len(heading) && min(median, mean, messages) >= 0 {
			micros, err1 := strconv.ParseFloat(cells[median], 64)
			meanMicros, err2 := strconv.ParseFloat(cells[mean], 64)
			perSecond, err3 := strconv.ParseFloat(cells[messages], 64)
			if meanMicros > 100 { // The rate is printed as a whole number, and so has too few digits here.
				perSecond = 1e6 / meanMicros
			}
			return sample{medianMicros: micros, messagesPerSecond: perSecond}, errors.Join(err1, err2, err3)
		}
	}
	return sample{}, fmt.Errorf("ucx_perftest printed no result:\n%s", out)
}
