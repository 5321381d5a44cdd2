// Package policyarg reads a policy and its parameters from a command line, so
// that every command takes them alike.
package policyarg

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/stock"
)

// Read returns the module in a file or, for "stock:NAME", a stock policy.
func Read(arg string) ([]byte, error) {
	if name, isStock := strings.CutPrefix(strings.ToLower(strings.TrimSpace(arg)), "stock:"); isStock {
		return stock.Wasm(name)
	}
	info, err := os.Stat(arg)
	if err != nil {
		arg = strings.TrimSpace(arg)
		info, err = os.Stat(arg)
	}
	switch {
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
