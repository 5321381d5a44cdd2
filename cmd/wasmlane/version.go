package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by `make dist`. Other builds go by what the go command recorded.
var version string

func describeBuild() string {
	recorded := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		recorded = cmp.Or(build.Main.Version, recorded)
	}
	return fmt.Sprintf("wasmlane %s %s %s/%s", cmp.Or(version, recorded), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the release, and the Go release and platform that it was built for",
		Example: "  wasmlane version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), describeBuild())
			return err
		},
	}
}
