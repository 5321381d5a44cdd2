// Wasmlane shows and measures the library, using nothing but its public API.
// docs/command.md is the manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/demo"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/doctor"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/inspect"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/jobview"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/perf"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/plugin"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/policytest"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/rollout"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/run"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
)

func main() {
	cobra.EnableCaseInsensitive = true
	root := &cobra.Command{
		Use:           "wasmlane",
		Short:         "Messaging over shared memory, TCP and RDMA, steered by WebAssembly policies",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	pluginCommand := plugin.Command()
	pluginCommand.AddCommand(policytest.Command())
	pluginCommand.AddCommand(rollout.Commands()...)
	root.AddCommand(demo.Command(), keygenCommand(), perf.Command(), pluginCommand)
	root.AddCommand(jobview.Command())
	root.AddCommand(run.Commands()...)
	root.AddCommand(append(inspect.Commands(), doctor.Command())...)

	// Repeats stay caught, because make and timeout deliver one signal twice.
	// Every shutdown is bounded.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := root.ExecuteContext(ctx); err != nil {
		// The library's errors carry the same prefix.
		fmt.Fprintln(os.Stderr, terminal.Plain(strings.ReplaceAll("wasmlane: "+err.Error(), ": wasmlane: ", ": ")))
		if rank, ok := errors.AsType[*run.Failure](err); ok {
			os.Exit(rank.Status)
		}
		os.Exit(1)
	}
}
