package rollout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/plugins/recording"
)

func recordCommand() *cobra.Command {
	output, duration, maxSize := "policy.rec", 10*time.Second, 16<<20
	cmd := &cobra.Command{
		Use:   "record ADDR",
		Short: "Save the questions that a running node puts to its policy, for replay",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name the address that one node listens on, such as 10.0.0.5:7400")
			}
			file, err := record(cmd.Context(), args[0], duration, maxSize)
			if err != nil {
				return err
			}
			r, err := recording.Read(file)
			if err != nil {
				return fmt.Errorf("the node's recording: %w", err)
			}
			if err := os.WriteFile(output, file, 0o600); err != nil {
				return err
			}
			printLine(cmd.OutOrStdout(), "%s: %s", output, describe(r))
			return nil
		},
	}
	f := cmd.Flags()
	f.VarP(flags.Text(&output, "FILE"), "output", "o", "write the recording here")
	f.Var(flags.Duration(&duration), "duration", "record for this long; 0 takes only the open endpoints and their plans")
	f.Var(flags.Size(&maxSize, recording.MaxSize), "max-size", "stop sooner at this size")
	return cmd
}

func record(ctx context.Context, address string, duration time.Duration, maxSize int) ([]byte, error) {
	node, err := openNode()
	if err != nil {
		return nil, err
	}
	defer node.Close()
	ep, err := dial(ctx, node, address)
	if err != nil {
		return nil, err
	}
	return ep.Admin("").RecordPolicy(ctx, duration, maxSize)
}

func describe(r *recording.Recording) string {
	text := fmt.Sprintf("%d decisions of %s, from %s", r.Count, r.Node, r.Began.Format(time.DateTime))
	if r.Full {
		text += "; it stopped at its size limit"
	}
	if r.Skipped > 0 {
		text += fmt.Sprintf("; %d entries of a later release are left out", r.Skipped)
	}
	if r.Damage != "" {
		text += "; " + r.Damage
	}
	return text
}
