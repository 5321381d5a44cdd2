package perf

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// scriptCommand spares a series of tests all start-ups but one.
func scriptCommand() *cobra.Command {
	o := defaultOptions()
	cmd := &cobra.Command{
		Use:     "script",
		Short:   "Run a test for each line of standard input, all on one connection",
		Example: `  printf 'am_lat --size 8\ntag_bw --size 1m --window 4\n' | wasmlane perf script --lane tcp`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			err := run(ctx, o, func(measure func(options) error) error { return o.follow(ctx, cmd.InOrStdin(), measure) })
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return err
		},
	}
	o.addClientFlags(cmd)
	return cmd
}

// follow measures each line as it comes, so that a program can choose the next from the result.
func (o options) follow(ctx context.Context, script io.Reader, measure func(options) error) error {
	// A read of standard input cannot be interrupted, but one of a pipe can.
	reader, writer := io.Pipe()
	defer reader.Close()
	defer context.AfterFunc(ctx, func() { reader.Close() })()
	go func() {
		_, err := io.Copy(writer, script)
		writer.CloseWithError(err)
	}()
	lines := bufio.NewScanner(reader)
	for number := 1; lines.Scan(); number++ {
		if strings.Contains(lines.Text(), "\r") {
			return fmt.Errorf("line %d: it holds a carriage return; end lines with LF or CRLF", number)
		}
		text, _, _ := strings.Cut(lines.Text(), "#")
		if strings.TrimSpace(text) == "" {
			continue
		}
		test, err := o.withLine(text)
		if err == nil {
			err = measure(test)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return lines.Err()
}

// withLine returns o with the test and the flags of one line.
func (o options) withLine(text string) (options, error) {
	var line cobra.Command
	o.addTestFlags(&line)
	if err := line.ParseFlags(strings.Fields(text)); err != nil {
		return o, err
	}
	if err := line.ValidateFlagGroups(); err != nil {
		return o, err
	}
	f := line.Flags()
	o.Test = strings.ToLower(strings.Join(f.Args(), " "))
	if err := o.settleAmounts(f.Changed); err != nil {
		return o, err
	}
	err := o.settle(f.Changed)
	return o, err
}
