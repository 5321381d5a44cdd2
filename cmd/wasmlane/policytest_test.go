//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestPluginTestRunsTheSameTestsAsWasm(t *testing.T) {
	offline(t)
	start(t, "plugin", "new", "mine").wait(0)
	t.Chdir("mine")
	start(t, "plugin", "test", "--", "-v").wait(0).expect(`(?s)== natively.*PASS: TestSelect.*== as wasm.*PASS: TestSelect`)
	start(t, "plugin", "test", "--", "-run", "Nothing").fails("nothing ran as wasm")
	start(t, "plugin", "test", "mine").fails("after --")

	// Only the sandbox can object to this.
	writeFile(t, "hoard.go", "package main\n\nvar hoard = make([]byte, 100<<20)\n")
	p := start(t, "plugin", "test").fails("the tests fail as wasm")
	if !strings.Contains(p.stdout.String(), "over budget") {
		p.fatal("the failure does not name the budget")
	}
}
