package main

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
)

// runPerftest runs one of the programs of linux-rdma's perftest, with its options, for a run's length.
func runPerftest(ctx context.Context, s setting, test string) (sample, error) {
	words := strings.Fields(fmt.Sprintf("%s -F -p %d -s %d -D %d", test, peerPort, s.size, max(1, int(runLength.Seconds()))))
	out, err := serveOneClient(ctx, func(ctx context.Context) *exec.Cmd { return exec.CommandContext(ctx, words[0], words[1:]...) },
		func(ctx context.Context) *exec.Cmd {
			return exec.CommandContext(ctx, words[0], append(words[1:], "127.0.0.1")...)
		})
	if err != nil {
		return sample{}, err
	}
	// The columns are bytes, iterations, the peak and the average in MiB/s, and millions of messages a second.
	for line := range strings.Lines(string(out)) {
		if cells := strings.Fields(line); len(cells) == 5 && cells[0] == strconv.Itoa(s.size) {
			average, err := strconv.ParseFloat(cells[3], 64)
			return sample{messagesPerSecond: average * mib / float64(s.size)}, err
		}
	}
	return sample{}, fmt.Errorf("%s printed no result:\n%s", words[0], out)
}
