package rollout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/remote"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/plugins/recording"
)

func recordCommand() *cobra.Command {
	output, duration, maxSize := "policy.rec", 10*time.Second, 16<<20
	var credentials remote.Credentials
	cmd := &cobra.Command{
		Use:     "record ADDR",
		Short:   "Save the questions that a running node puts to its policy, for replay",
		Example: "  wasmlane plugin record 10.0.0.5:7400 --duration 1m -o busy.rec",
		RunE: func(cmd *cobra.Command, args []string) error {
			address, err := remote.Address(args)
			if err != nil {
				return err
			}
			if err := checkOutput(output); err != nil {
				return err
			}
			file, err := record(cmd.Context(), &credentials, address, duration, maxSize)
			if err != nil {
				return remote.WithCure(err)
			}
			r, err := recording.Read(file)
			if err != nil {
				return fmt.Errorf("the node's recording: %w", err)
			}
			if err := os.WriteFile(output, file, 0o600); err != nil {
				return err
			}
			terminal.Line(cmd.OutOrStdout(), "%s: %s", output, describe(r))
			return nil
		},
	}
	credentials.AddFlags(cmd)
	f := cmd.Flags()
	f.VarP(flags.Text(&output, "FILE"), "output", "o", "write the recording here")
	f.Var(flags.Duration(&duration), "duration", "record for this long; 0 takes only the open endpoints and their plans")
	f.Var(flags.Size(&maxSize, recording.MaxSize), "max-size", "stop sooner at this size")
	return cmd
}

// checkOutput finds a slip in the path before the recording is made, and lost.
func checkOutput(path string) error {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("the output's folder: %w; make it first", err)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("the output %s is a folder; name a file", path)
	}
	return nil
}

func record(ctx context.Context, credentials *remote.Credentials, address string, duration time.Duration, maxSize int) ([]byte, error) {
	defer terminal.Busy("recording %s for %v", address, duration)()
	node, err := credentials.Open()
	if err != nil {
		return nil, err
	}
	defer node.Close()
	ep, err := remote.Dial(ctx, node, address)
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
