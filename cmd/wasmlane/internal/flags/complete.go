package flags

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Files completes a file's name.
var Files = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)

// Complete has the shell complete what the help shows for each of cmd's flags: a FILE,
// or one of a Choice's words. A flag that has a completion keeps it.
func Complete(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		complete := Files
		if words := strings.Split(flag.Value.Type(), "|"); len(words) > 1 {
			complete = cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
		} else if words[0] != "FILE" {
			return
		}
		if _, has := cmd.GetFlagCompletionFunc(flag.Name); !has {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, complete))
		}
	})
}
