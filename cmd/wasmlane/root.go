package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/demo"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/doctor"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/inspect"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/jobview"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/perf"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/plugin"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/rollout"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/run"
)

// rootCommand returns the tree of commands.
func rootCommand() *cobra.Command {
	cobra.EnableCaseInsensitive = true
	root := &cobra.Command{
		Use:   "wasmlane",
		Short: "Messaging over shared memory, TCP and RDMA, steered by WebAssembly policies",
		Example: `  wasmlane demo
  wasmlane doctor
  wasmlane plugin new my-policy`,
		Version:       describeBuild(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	pluginCommand := plugin.Command()
	pluginCommand.AddCommand(rollout.Commands()...)
	root.AddCommand(demo.Command(), doctor.Command(), jobview.Command(), perf.Command(), pluginCommand)
	root.AddCommand(inspect.Commands()...)
	root.AddCommand(run.Commands()...)
	root.AddCommand(keygenCommand(), versionCommand())
	addCompletion(root)

	root.SetVersionTemplate("{{.Version}}\n")
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(strings.ToLower(name), "_", "-"))
	})
	root.SetFlagErrorFunc(badFlag)
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	walk(root, applyConventions)
	// Left alone, cobra's help ends with status 0 for a command that does not exist.
	root.InitDefaultHelpCmd()
	help := find(root, "help")
	help.Example, help.Args = "  wasmlane help plugin build", namesACommand
	return root
}

// addCompletion adds cobra's own command now, so that the conventions reach it.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	examples := map[string]string{
		"bash":       "  source <(wasmlane completion bash)",
		"zsh":        "  source <(wasmlane completion zsh)",
		"fish":       "  wasmlane completion fish | source",
		"powershell": "  wasmlane completion powershell | Out-String | Invoke-Expression",
	}
	completion := find(root, "completion")
	completion.Example = examples["bash"]
	for _, shell := range completion.Commands() {
		shell.Example = examples[shell.Name()]
	}
}

func find(root *cobra.Command, path ...string) *cobra.Command {
	cmd, _, err := root.Find(path)
	cobra.CheckErr(err)
	return cmd
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walk(sub, visit)
	}
}

// applyConventions makes cmd complete its flags, and answer a slip as every other command does.
func applyConventions(cmd *cobra.Command) {
	flags.Complete(cmd)
	if !cmd.Runnable() {
		cmd.Args = noSuchCommand
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error { return misuse(cmd, check(cmd, args)) }
	}
}

// noSuchCommand refuses any argument of a command that only groups others.
func noSuchCommand(group *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	group.SuggestionsMinimumDistance = 2
	if near := group.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q (the nearest is %s)", args[0], strings.Join(near, " or "))
	}
	return fmt.Errorf("unknown command %q", args[0])
}

func namesACommand(help *cobra.Command, args []string) error {
	found, rest, err := help.Root().Find(args)
	if err != nil || found.Args == nil || !found.HasAvailableSubCommands() {
		return err
	}
	return found.Args(found, rest)
}

// badFlag knows the habit of Go's own flag package, which takes one dash.
func badFlag(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if name, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "="); cmd.Flags().Lookup(name) != nil {
			return fmt.Errorf("-%s needs two dashes: --%[1]s", name)
		}
	}
	return misuse(cmd, err)
}

// misuse adds where to read on to a mistake in the command line.
func misuse(cmd *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}
