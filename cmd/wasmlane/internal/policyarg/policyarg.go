// Package policyarg reads a policy and its parameters from a command line, so
// that every command takes them alike.
package policyarg

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// AddFlag gives cmd the flag --policy.
func AddFlag(cmd *cobra.Command, target *string, usage string) {
	cmd.Flags().Var(flags.Text(target, "FILE|stock:NAME"), "policy", usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("policy", complete))
}

// First completes a policy as a command's first argument, and leaves the others to rest.
func First(rest cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return rest(cmd, args, typed)
		}
		return complete(cmd, args, typed)
	}
}

// complete offers this folder's modules and the stock policies. If none fits, the shell offers files.
func complete(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	offers, _ := filepath.Glob("*.wasm")
	for _, name := range stock.Names() {
		offers = append(offers, "stock:"+name)
	}
	return slices.DeleteFunc(offers, func(offer string) bool { return !strings.HasPrefix(offer, typed) }), cobra.ShellCompDirectiveDefault
}

// CutStock returns the NAME in "stock:NAME", or else all of arg, in lower case.
func CutStock(arg string) (name string, isStock bool) {
	return strings.CutPrefix(strings.ToLower(strings.TrimSpace(arg)), "stock:")
}

// Read returns the module in a file or, for "stock:NAME", a stock policy.
func Read(arg string) ([]byte, error) {
	if name, isStock := CutStock(arg); isStock {
		return stock.Wasm(name)
	}
	info, err := os.Stat(arg)
	if err != nil {
		arg = strings.TrimSpace(arg)
		info, err = os.Stat(arg)
	}
	switch name, _ := CutStock(arg); {
	case err != nil && slices.Contains(stock.Names(), name):
		return nil, fmt.Errorf("%w; the stock policy is stock:%s", err, name)
	case err != nil:
		return nil, fmt.Errorf("%w; name a file from `wasmlane plugin build`, or stock:NAME", err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file; name the .wasm file itself", arg)
	case info.Size() > plugins.MaxModule:
		return nil, fmt.Errorf("%s has %d bytes and the limit is %d MiB; strip it (-ldflags=-s) or import less", arg, info.Size(), plugins.MaxModule>>20)
	}
	return os.ReadFile(arg)
}

// Params collects repeats of a flag NAME=VALUE. It implements pflag.Value.
type Params map[string]string

// AddFlag gives cmd the flag --param.
func (p Params) AddFlag(cmd *cobra.Command) {
	cmd.Flags().Var(p, "param", "give the policy a parameter; may be repeated")
}

// Set adds one parameter. Its value may hold commas and further equals signs.
func (p Params) Set(text string) error {
	name, value, found := strings.Cut(text, "=")
	if name = strings.TrimSpace(name); !found || name == "" {
		return errors.New("want NAME=VALUE")
	}
	if _, repeated := p[name]; repeated {
		return errors.New("that parameter is given twice")
	}
	p[name] = strings.TrimSpace(value)
	return nil
}

// Type names the flag's argument in the help.
func (Params) Type() string { return "NAME=VALUE" }

// String is empty, so that the help shows no default.
func (Params) String() string { return "" }
