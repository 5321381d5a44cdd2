package doctest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// mentions returns each line of code on a page that is not Go, and each span of code in its prose.
func (p page) mentions() (all []line) {
	for _, b := range p.blocks {
		if b.language == "" || b.language == "sh" {
			for i, text := range strings.Split(b.text, "\n") {
				text, _, _ = strings.Cut(text, " # ")
				all = append(all, line{b.line + i, text})
			}
		}
	}
	for _, l := range p.prose {
		for _, match := range span.FindAllStringSubmatch(l.text, -1) {
			all = append(all, line{l.number, match[1]})
		}
	}
	return all
}

var (
	// A further command follows " -- ".
	separator  = regexp.MustCompile(`[ \[]-- |[;&)]| \| `)
	invocation = regexp.MustCompile(`(?:^|[(\s]|bin/)wasmlane(?:-verbs)? ([a-z-].*)`)
	flag       = regexp.MustCompile(`(?:^|[\s\[])(--?[a-z][a-z-]*)`)
	makeTarget = regexp.MustCompile(`^make ([a-z][\w/-]*)`)
)

// usage asks the real command, once for each subcommand.
type usage map[string]string

func (u usage) of(path []string) (string, error) {
	name := strings.Join(path, " ")
	if u[name] == "" {
		help, err := exec.Command(command, append(slices.Clone(path), "--help")...).CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%s --help: %w: %s", name, err, help)
		}
		u[name] = string(help)
	}
	return u[name], nil
}

var (
	word = regexp.MustCompile(`^[a-z][a-z_]*$`)
	// A subcommand is listed with two spaces before it, and a flag with at most its short form.
	listedCommand = `(?m)^  %s +\S`
	listedFlag    = `(?m)^ +(-\w, )?%s[ ,\[]`
)

func lists(help, format, name string) bool {
	return regexp.MustCompile(fmt.Sprintf(format, name)).MatchString(help)
}

// check finds a subcommand or flag that the command lacks.
func (u usage) check(arguments string) error {
	var path []string
	help, err := u.of(path)
	for next := range strings.FieldsSeq(arguments) {
		if err != nil || !word.MatchString(next) || !strings.Contains(help, "[command]") {
			break
		}
		if !lists(help, listedCommand, next) {
			// perf takes a test's name in the same place.
			if len(path) > 0 && path[0] == "perf" && lists(help, `\b%s\b`, next) {
				break
			}
			return fmt.Errorf("%q has no subcommand %q", path, next)
		}
		path = append(path, next)
		help, err = u.of(path)
	}
	for _, match := range flag.FindAllStringSubmatch(arguments, -1) {
		if err == nil && !lists(help, listedFlag, match[1]) {
			return fmt.Errorf("%q has no flag %s", path, match[1])
		}
	}
	return err
}

func TestCommandsAndFlagsExist(t *testing.T) {
	t.Parallel()
	makefile, err := os.ReadFile(filepath.Join(root, "Makefile"))
	must(t, err)
	u := usage{}
	for _, p := range pages(t) {
		if p.name == "CHANGELOG.md" {
			continue // It names what has gone.
		}
		for _, l := range p.mentions() {
			if target := makeTarget.FindStringSubmatch(l.text); target != nil && !lists(string(makefile), `(?m)^([\w-]+ )*%s( [\w-]+)*:`, target[1]) {
				t.Errorf("%s:%d: the Makefile has no target %s", p.name, l.number, target[1])
			}
			for _, part := range separator.Split(l.text, -1) {
				if match := invocation.FindStringSubmatch(part); match != nil && !strings.HasPrefix(part, "go ") {
					if err := u.check(match[1]); err != nil {
						t.Errorf("%s:%d: %v", p.name, l.number, err)
					}
				}
			}
		}
	}

	for _, wrong := range []string{"absent", "plugin absent", "perf absent", "demo --absent", "plugin push FILE [--shado]"} {
		if u.check(wrong) == nil {
			t.Errorf("the check accepts %q", wrong)
		}
	}
}
