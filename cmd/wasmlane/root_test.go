//go:build linux

package main

import (
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// eachCommand visits those that the help lists. It is not for parallel tests: cobra has global state.
func eachCommand(visit func(cmd *cobra.Command, words []string)) {
	walk(rootCommand(), func(cmd *cobra.Command) {
		if !cmd.Hidden {
			visit(cmd, strings.Fields(cmd.CommandPath())[1:])
		}
	})
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	call := regexp.MustCompile(`wasmlane ([^|&)\n]*)`)
	eachCommand(func(cmd *cobra.Command, _ []string) {
		if !regexp.MustCompile(`^[A-Z].*[^.]$`).MatchString(cmd.Short) || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s needs a summary without a full stop, and an example of itself", cmd.CommandPath())
		}
		for _, match := range call.FindAllStringSubmatch(cmd.Example, -1) {
			found, rest, err := rootCommand().Find(strings.Fields(match[1]))
			if err == nil {
				err = found.ParseFlags(rest)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err == nil {
				err = found.ValidateRequiredFlags()
			}
			if err != nil {
				t.Errorf("%s: %v", match[0], err)
			}
		}
	})
}

func TestAFlagIsTheSameOnEveryCommand(t *testing.T) {
	manual := readFile(t, "../../docs/command.md") + readFile(t, "../../docs/rollout.md") + readFile(t, "../../docs/dashboard.md")
	first := map[string]*pflag.Flag{}
	eachCommand(func(cmd *cobra.Command, _ []string) {
		if cmd.HasParent() && cmd.Parent().Name() == "completion" {
			return // Its flag is cobra's.
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if first[flag.Name] == nil {
				first[flag.Name] = flag
			}
			kind := func(f *pflag.Flag) string { return strings.TrimSuffix(f.Value.Type(), "|stock:NAME") }
			if other := first[flag.Name]; kind(flag) != kind(other) || flag.Shorthand != other.Shorthand {
				t.Errorf("%s --%s has another argument or shorthand than elsewhere", cmd.CommandPath(), flag.Name)
			}
			if !regexp.MustCompile(`^[a-z].*[^.]$`).MatchString(flag.Usage) {
				t.Errorf("%s --%s needs a description, in lower case and without a full stop", cmd.CommandPath(), flag.Name)
			}
			documented := strings.Contains(manual, "--"+flag.Name) || flag.Shorthand != "" && strings.Contains(manual, "-"+flag.Shorthand+" ")
			if !flag.Hidden && !documented {
				t.Errorf("%s --%s is not in the manual", cmd.CommandPath(), flag.Name)
			}
		})
	})
}

func TestEveryCommandAnswersHelpAndASlipAlike(t *testing.T) {
	eachCommand(func(cmd *cobra.Command, words []string) {
		help, slip := start(t, append(slices.Clip(words), "--help")...), start(t, append(slices.Clip(words), "--nonsense")...)
		if help.wait(0).expect("Examples:"); help.stderr.String() != "" {
			help.fatal("the help belongs on standard output")
		}
		if slip.wait(1).stdout.String() != "" || slip.stderr.String() != "wasmlane: unknown flag: --nonsense; see `"+cmd.CommandPath()+" --help`\n" {
			slip.fatal("want one line on standard error, which leads to the help")
		}
		if cmd.HasAvailableSubCommands() {
			start(t, append(words, "nonsense")...).fails("nonsense")
		}
	})
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	const files, noFiles = ":0\n", ":4\n"
	dir := t.TempDir()
	writeFile(t, dir+"/strict.wasm", "")
	for typed, want := range map[string]string{
		"perf am":                       "am_lat\nam_bw\n" + noFiles,
		"perf am_lat --lane ":           "shm\ntcp\nverbs\n" + noFiles,
		"perf am_lat --size ":           noFiles,
		"perf am_lat --policy stock:a":  "stock:adaptive\n" + files,
		"demo --policy stock:pre":       "stock:prefer-shm\nstock:prefer-tcp\n" + files,
		"plugin check str":              "strict.wasm\n" + files,
		"plugin push stock:a":           "stock:adaptive\n" + files,
		"plugin push stock:adaptive ":   noFiles,
		"plugin replay stock:adaptive ": files,
		"plugin stock pi":               "pinned\n" + noFiles,
		"status --tls-ca ":              files,
	} {
		if got := (shell{t: t, dir: dir}).start(strings.Split("__complete "+typed, " ")...).wait(0).stdout.String(); got != want {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
	for _, name := range []string{"bash", "zsh", "fish", "powershell"} {
		start(t, "completion", name).wait(0).expect(name + " completion (V2 )?for (wasmlane)")
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	for _, arg := range []string{"version", "--version", "--VERSION"} {
		start(t, arg).wait(0).expect(`^wasmlane \S+ go.* linux/` + runtime.GOARCH + `\n$`)
	}
}

func TestProgressIsShownOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	for args, progress := range map[string]string{
		"plugin check stock:default":  "checking stock:default",
		"info --policy stock:default": "loading stock:default",
		"doctor --timeout 2m":         "over shm",
		"plugin replay stock:default ../../plugins/recording/testdata/v1.rec": "replaying",
	} {
		if p := start(t, strings.Fields(args)...).wait(0); p.stderr.String() != "" || strings.ContainsAny(p.stdout.String(), "\x1b\r") {
			p.fatal("piped output is not plain")
		}
		screen, terminal := newTerminal(t)
		cmd := withEnv(t, "TERM=xterm").command(binary, strings.Fields(args)...)
		cmd.Stderr = terminal
		err := cmd.Run()
		terminal.Close()
		// The read ends with an error once the other side has closed.
		if shown, _ := io.ReadAll(screen); err != nil || !strings.Contains(string(shown), progress) || !strings.HasSuffix(string(shown), "\x1b[K\x1b[?7l\x1b[?7h") {
			t.Errorf("%s: got %q, %v; want %q, and then an empty line", args, shown, err, progress)
		}
	}
}
