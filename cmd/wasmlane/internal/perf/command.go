package perf

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/child"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/rollout"
	"github.com/wasmlane/wasmlane/core"
)

// sweep holds the sizes that are measured when none is given.
var sweep = []int{8, 64, 256, 1 << 10, 8 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20}

// options are a client's settings.
type options struct {
	nodeOptions
	// spec has the size that is being measured.
	spec
	sizes   []int
	quota   quota
	json    bool
	connect string
}

// Command returns `wasmlane perf`.
func Command() *cobra.Command {
	o := defaultOptions()
	names := slices.Concat(testNames(), collectiveNames())
	cmd := &cobra.Command{
		Use:   "perf TEST",
		Short: "Measure latency or message rate between two processes, or a job's collectives",
		Long: "Measure latency or message rate between two processes. TEST is one of:\n" + describeTests() +
			"\n\nThese run as each rank of a job, under wasmlane run, torchrun, mpirun or srun:\n" + describeCollectives(),
		Example: `  wasmlane perf am_lat --size 8
  wasmlane perf am_bw --lane tcp --size 64k --verify --json
  wasmlane run -n 4 -- wasmlane perf allreduce --size 1m`,
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one test: %s", strings.Join(names, ", "))
			}
			o.Test = strings.ToLower(strings.TrimSpace(args[0]))
			if !slices.Contains(names, o.Test) {
				return fmt.Errorf("unknown test %q: want one of %s", o.Test, strings.Join(names, ", "))
			}
			err := o.measure(cmd.Context(), cmd.Flags().Changed)
			if err != nil && cmd.Context().Err() != nil {
				return context.Cause(cmd.Context())
			}
			return err
		},
	}
	o.addTestFlags(cmd)
	o.addClientFlags(cmd)
	cmd.AddCommand(scriptCommand(), serveCommand(), peerCommand())
	return cmd
}

func defaultOptions() options {
	return options{sizes: sweep, quota: quota{duration: time.Second}, spec: spec{Senders: 1, Batch: 1, Window: 32}}
}

// addTestFlags adds the flags that may differ from one test to the next on a connection.
func (o *options) addTestFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.Var(flags.Size(&o.Size, maxSize), "size", "payload size, such as 8 or 64k (default: a sweep)")
	f.Var(flags.Count(&o.quota.messages, math.MaxInt), "iters", "send this many messages of each size")
	f.Var(flags.Duration(&o.quota.duration), "duration", "measure each size for this long")
	f.Var(flags.Count(&o.Senders, maxSenders), "senders", "concurrent senders on the one endpoint")
	f.Var(flags.Count(&o.Batch, maxBatch), "batch", "messages in each call")
	f.Var(flags.Count(&o.Window, maxWindow), "window", "calls that each sender keeps in flight")
	f.BoolVar(&o.Cold, "cold", false, "rotate the payloads through 512 MiB")
	f.BoolVar(&o.Verify, "verify", false, "check every byte and the order")
	cmd.MarkFlagsMutuallyExclusive("iters", "duration")
}

func (o *options) addClientFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.Var(flags.Text(&o.connect, "ADDR"), "connect", "measure against this server (default: start a peer process)")
	f.BoolVar(&o.json, "json", false, "print one JSON object for each size")
	o.addFlags(cmd)
}

// settleAmounts does the part of settling that all tests share.
func (o *options) settleAmounts(given func(flag string) bool) error {
	if o.quota == (quota{}) {
		return errors.New("--duration must be more than 0")
	}
	if given("size") {
		o.sizes = []int{o.Size}
	}
	return nil
}

func (o *options) measure(ctx context.Context, given func(flag string) bool) error {
	if err := o.settleAmounts(given); err != nil {
		return err
	}
	if i := slices.Index(collectiveNames(), o.Test); i >= 0 {
		if err := o.settleCollective(collectives[i], given); err != nil {
			return err
		}
		return runRank(ctx, *o, collectives[i])
	}
	if err := o.settle(given); err != nil {
		return err
	}
	return run(ctx, *o, func(measure func(options) error) error { return measure(*o) })
}

// settleCollective is settle for a collective.
func (o *options) settleCollective(c collective, given func(flag string) bool) error {
	for _, flag := range []string{"senders", "batch", "window", "connect"} {
		if given(flag) {
			return fmt.Errorf("--%s does not apply to %s: each rank of a job makes one call at a time", flag, c.name)
		}
	}
	if c.unit == 0 {
		o.sizes = []int{0}
	} else if o.Size%c.unit != 0 {
		return fmt.Errorf("--size %d does not suit %s: it counts bytes, and an element has %d", o.Size, c.name, c.unit)
	}
	return nil
}

// settle chooses the sizes, and refuses settings that are wrong only in combination.
func (o *options) settle(given func(flag string) bool) error {
	t, err := findTest(o.Test)
	switch {
	case err != nil:
		return err
	case o.Batch > 1 && !t.batches:
		return fmt.Errorf("--batch does not apply to %s: only am_bw has a call that sends a batch", o.Test)
	case given("window") && o.Window > 1 && t.noWindow != "":
		return fmt.Errorf("--window does not apply to %s: %s", o.Test, t.noWindow)
	}
	if t.noWindow != "" {
		o.Window = 1
	}
	if t.onlySize > 0 && !given("size") {
		o.sizes = []int{t.onlySize}
	}
	o.Size = slices.Max(o.sizes)
	return o.check(t)
}

func serveCommand() *cobra.Command {
	var o nodeOptions
	var listen string
	cmd := &cobra.Command{
		Use:     "serve --listen ADDR",
		Short:   "Answer any number of clients that use --connect",
		Example: "  wasmlane perf serve --listen 127.0.0.1:7400",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer o.profile.stop()
			o.adminToken = os.Getenv(rollout.TokenVariable)
			node, err := openServer(cmd.Context(), &o)
			if err != nil {
				return err
			}
			defer node.Close()
			addr, err := node.Listen(listen)
			if err != nil {
				return err
			}
			fmt.Println("listening on", addr)
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().Var(flags.Text(&listen, "ADDR"), "listen", "the address to listen on, such as 127.0.0.1:7400")
	cobra.CheckErr(cmd.MarkFlagRequired("listen"))
	o.addFlags(cmd)
	return cmd
}

// peerCommand is the process that a client starts when it has no --connect.
func peerCommand() *cobra.Command {
	var o nodeOptions
	cmd := &cobra.Command{
		Use:    "peer",
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer o.profile.stop()
			return child.Serve(cmd.Context(), func(ctx context.Context) (*core.Node, error) {
				return openServer(ctx, &o)
			})
		},
	}
	o.addFlags(cmd)
	return cmd
}
