package costs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/bench/internal/stats"
	"github.com/wasmlane/wasmlane/dashboard"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// StartUp times the wasmlane command at path, from its start to its exit.
func StartUp(path string) Cost {
	return Cost{"interface: command start-up", func(l *lab) (figures []Figure, err error) {
		for _, args := range []string{"--help", "keygen", "run -n 2 -- true", "perf am_lat --size 8 --iters 1"} {
			times, err := timeEach(2*l.Rounds, 0, func() error {
				if out, err := exec.CommandContext(l.ctx, path, strings.Fields(args)...).CombinedOutput(); err != nil {
					return fmt.Errorf("wasmlane %s: %w\n%s", args, err, out)
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
			figures = append(figures, medianMillis("`wasmlane "+args+"`, start to exit", 0, times))
		}
		return figures, nil
	}}
}

// DashboardAPI times the JSON API of a node with one endpoint, and with many.
var DashboardAPI = Cost{"interface: dashboard API", func(l *lab) (figures []Figure, err error) {
	for _, n := range []int{1, l.Endpoints} {
		ctx, cancel := context.WithCancel(l.ctx)
		l.onClear(cancel)
		p, err := l.start(stock.Default)
		if err == nil {
			err = l.crowd(p, n)
		}
		if err != nil {
			return nil, err
		}
		page, err := dashboard.Serve(ctx, p.node)
		if err != nil {
			return nil, err
		}
		address, err := url.Parse(page)
		if err != nil {
			return nil, err
		}
		for _, path := range []string{"nodes", "endpoints", "snapshot"} {
			address.Path = "/api/" + path
			var body []byte
			get := func() (err error) {
				body, err = fetch(address.String())
				return err
			}
			times, err := timeEach(l.Rounds, 2*l.Run, get)
			hurried, hurriedErr := timeEach(l.Rounds, 0, get)
			if err := errors.Join(err, hurriedErr); err != nil || !json.Valid(body) {
				return nil, fmt.Errorf("%s answered %.200q, with the error %w", address.Path, body, err)
			}
			figure := medianMillis(fmt.Sprintf("`GET %s`, endpoints: %d", address.Path, n), 0, times)
			figure.Detail += fmt.Sprintf("; %.3f ms with no pause between requests; %s", stats.Median(hurried), humanize.IBytes(uint64(len(body))))
			figures = append(figures, figure)
		}
		l.clear()
	}
	return figures, nil
}}

func fetch(address string) ([]byte, error) {
	response, err := (&http.Client{Timeout: time.Minute}).Get(address)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the status is %s", response.Status)
	}
	return io.ReadAll(response.Body)
}

// timeEach returns the milliseconds of each of n operations, each after a pause, and all after one that warms up.
func timeEach(n int, pause time.Duration, operation func() error) (times []float64, err error) {
	for err = operation(); err == nil && len(times) < n; {
		time.Sleep(pause)
		start := time.Now()
		err = operation()
		times = append(times, millis(time.Since(start)))
	}
	return times, err
}
