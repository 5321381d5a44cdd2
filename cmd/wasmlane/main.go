// Wasmlane shows and measures the library, using nothing but its public API.
// docs/command.md is the manual.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/run"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
)

func main() {
	// Repeats stay caught, because make and timeout deliver one signal twice.
	// Every shutdown is bounded.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		// The library's errors carry the same prefix.
		terminal.Line(os.Stderr, "%s", strings.ReplaceAll("wasmlane: "+err.Error(), ": wasmlane: ", ": "))
		if rank, ok := errors.AsType[*run.Failure](err); ok {
			os.Exit(rank.Status)
		}
		os.Exit(1)
	}
}
