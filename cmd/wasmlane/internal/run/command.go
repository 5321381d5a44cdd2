// Package run is `wasmlane run`: it starts the ranks of a job on this host, and ends them together.
//
// Each rank leads a process group, which ends with it. A warden process ends
// the groups if the launcher is killed. The ranks' output is not trusted.
package run

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
)

const maxRanks = 1024

type options struct {
	ranks    int
	grace    time.Duration
	noLabels bool
	command  []string
}

// Commands returns `wasmlane run`, and the hidden command of its warden.
func Commands() []*cobra.Command {
	o := options{grace: 5 * time.Second}
	cmd := &cobra.Command{
		Use:   "run -n N -- COMMAND...",
		Short: "Start the ranks of a job on this host",
		Long: "Start N copies of COMMAND with RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT set.\n" +
			"When one fails the others are ended, and its exit status becomes this command's.",
		Example:           "  wasmlane run -n 4 -- wasmlane perf allreduce --size 1m",
		ValidArgsFunction: flags.Files,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the command to run, as in: wasmlane run -n 4 -- ./train")
			}
			o.command = args
			return launch(o)
		},
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.VarP(flags.Count(&o.ranks, maxRanks), "ranks", "n", "how many ranks to start")
	f.Var(flags.Duration(&o.grace), "grace", "how long ranks that were told to end have before they are killed")
	f.BoolVar(&o.noLabels, "no-labels", false, "do not begin each line with its rank")
	cobra.CheckErr(cmd.MarkFlagRequired("ranks"))
	return []*cobra.Command{cmd, {Use: wardenCommand, Hidden: true, Run: func(*cobra.Command, []string) { keepWatch(os.Stdin) }}}
}
