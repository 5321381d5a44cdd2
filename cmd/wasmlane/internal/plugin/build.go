package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/plugins/gotool"
)

const defaultOutput = "policy.wasm"

var errCompile = errors.New("the policy does not compile, so nothing was written")

func buildCommand() *cobra.Command {
	path, watching := defaultOutput, false
	cmd := &cobra.Command{
		Use:   "build",
		Short: "Build the policy in the current folder",
		Example: `  wasmlane plugin build
  wasmlane plugin build --watch -o policy.wasm`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			b := builder{output(path), cmd.OutOrStdout(), cmd.ErrOrStderr()}
			if err := cmp.Or(canBuild(), b.output.check()); err != nil {
				return err
			}
			if watching {
				return b.watch(cmd.Context())
			}
			return b.build(cmd.Context())
		},
	}
	cmd.Flags().VarP(flags.Text(&path, "FILE"), "output", "o", "write the module here")
	cmd.Flags().BoolVar(&watching, "watch", false, "build again whenever a source file is saved, until Ctrl-C")
	return cmd
}

// A builder builds the current folder.
type builder struct {
	output         output
	stdout, stderr io.Writer
}

func canBuild() error {
	if sources, _ := filepath.Glob("*.go"); len(sources) == 0 {
		return errors.New("this folder has no Go files; change to a policy's folder, or make one with `wasmlane plugin new NAME`")
	}
	if _, err := exec.LookPath("go"); err != nil {
		return fmt.Errorf("building needs the go command: %w; install Go", err)
	}
	return nil
}

func (b builder) build(ctx context.Context) error {
	done := terminal.Busy("building the policy")
	wasm, err := gotool.Build(ctx, ".")
	done()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil {
		return b.output.replace(wasm, b.stdout)
	}
	_, diagnostics, found := strings.Cut(err.Error(), "\n")
	if !found {
		return err
	}
	for line := range strings.Lines(diagnostics) {
		terminal.Line(b.stderr, "%s", strings.TrimSuffix(line, "\n"))
	}
	return errCompile
}
