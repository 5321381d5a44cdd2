package inspect

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/remote"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/core"
)

const (
	// shownEndpoints and shownErrors fit a screen. --all lifts both.
	shownEndpoints = 20
	shownErrors    = 5
	minInterval    = 100 * time.Millisecond
)

type status struct {
	credentials       remote.Credentials
	endpoint          int
	interval, timeout time.Duration
	watch, all, json  bool

	address string
	client  *core.Client
	// self is this command's incarnation, by which its own endpoint is known.
	self string
}

func statusCommand() *cobra.Command {
	s := status{interval: time.Second, timeout: 5 * time.Second}
	cmd := &cobra.Command{
		Use:   "status ADDR",
		Short: "Show a running node's endpoints, groups, policy and errors",
		Example: `  wasmlane status 10.0.0.5:7400 --watch
  wasmlane status 10.0.0.5:7400 --endpoint 3`,
		RunE: func(cmd *cobra.Command, args []string) error { return s.run(cmd.Context(), args) },
	}
	f := cmd.Flags()
	f.BoolVar(&s.watch, "watch", false, "keep showing it, also across the node's restarts")
	f.Var(flags.Duration(&s.interval), "interval", "the time between updates of --watch")
	f.Var(flags.Count(&s.endpoint, math.MaxInt), "endpoint", "show this endpoint's plan, lanes, budgets and timeline")
	f.BoolVar(&s.all, "all", false, "show every endpoint and error, and the settings")
	f.Var(flags.Timeout(&s.timeout), "timeout", "give up on an answer after this long")
	f.BoolVar(&s.json, "json", false, "print each snapshot as a JSON object on one line")
	s.credentials.AddFlags(cmd)
	return cmd
}

func (s *status) run(ctx context.Context, args []string) (err error) {
	if s.address, err = remote.Address(args); err != nil {
		return err
	}
	if s.interval < minInterval {
		return fmt.Errorf("--interval must be at least %v", minInterval)
	}
	node, err := s.credentials.Open()
	if err != nil {
		return remote.WithCure(err)
	}
	defer node.Close()
	s.client, s.self = node.Client(s.address), node.Snapshot().Node.Incarnation
	if s.watch {
		return s.follow(ctx)
	}
	done := terminal.Busy("asking %s", s.address)
	now, err := s.fetch(ctx)
	done()
	if err != nil {
		return remote.WithCure(err)
	}
	return s.show(os.Stdout, nil, now)
}

func (s *status) fetch(ctx context.Context) (*core.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	scope := core.Scope{Brief: true}
	switch {
	case s.endpoint != 0:
		scope.Detail, scope.MaxEndpoints = []uint64{uint64(s.endpoint)}, -1
	case !s.all && !s.json:
		scope.MaxEndpoints = shownEndpoints
	}
	ep, err := s.client.Endpoint(ctx)
	if err != nil {
		return nil, err
	}
	now, err := ep.Admin("").SnapshotOf(ctx, scope)
	if err == nil && s.endpoint != 0 && !slices.ContainsFunc(now.Endpoints, func(e core.EndpointSnapshot) bool { return e.ID == scope.Detail[0] }) {
		err = core.WithClass(core.Permanent, fmt.Errorf("the node has no endpoint %d: it has closed, or never was", s.endpoint))
	}
	return &now, err
}

func (s *status) show(out io.Writer, before, now *core.Snapshot) error {
	if s.json {
		return terminal.JSON(out, now)
	}
	page{out: out, now: now, before: before, options: s}.print()
	return nil
}

// A silence stands in --watch's JSON for a snapshot that did not come.
type silence struct {
	Time  time.Time `json:"time"`
	Error string    `json:"error"`
}

// follow ends only with ctx, or with a failure that would recur.
func (s *status) follow(ctx context.Context) error {
	screen, ticker := terminal.NewScreen(os.Stdout), time.NewTicker(s.interval)
	defer ticker.Stop()
	var before *core.Snapshot
	for {
		now, failure := s.fetch(ctx)
		var text strings.Builder
		var err error
		switch {
		case ctx.Err() != nil:
			return nil
		case failure == nil:
			err, before = s.show(&text, before, now), now
		case core.ClassOf(failure) == core.Permanent:
			return remote.WithCure(failure)
		case s.json:
			err = terminal.JSON(&text, silence{time.Now(), remote.Describe(failure)})
		default:
			terminal.Line(&text, "%s  %s does not answer: %v", time.Now().Format(time.TimeOnly), s.address, remote.WithCure(failure))
		}
		if s.json && err == nil {
			_, err = os.Stdout.WriteString(text.String())
		} else {
			screen.Page(text.String())
		}
		if err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}
