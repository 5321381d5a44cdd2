package doctest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/core"
)

func TestEveryVariableIsListed(t *testing.T) {
	node, err := core.Open(core.Config{Key: make([]byte, core.KeySize)})
	must(t, err)
	defer node.Close()
	rows := slices.Concat(pages(t)["docs/settings.md"].prose, pages(t)["docs/rdma.md"].prose)
	for _, setting := range node.Snapshot().Settings {
		listed := func(l line) bool { return strings.Contains(l.text, "| `"+setting.Variable+"`") }
		if setting.Variable != "" && !slices.ContainsFunc(rows, listed) {
			t.Errorf("docs/settings.md has no row for %s", setting.Variable)
		}
	}
}

// Each step of "Follow a message" is a row of functions, and of the files that have them.
func TestAMessageCanBeFollowed(t *testing.T) {
	steps := 0
	for _, l := range pages(t)["CONTRIBUTING.md"].prose {
		cells := strings.Split(l.text, " | ")
		if len(cells) != 3 || !strings.HasSuffix(l.text, ".go` |") {
			continue
		}
		steps++
		var source strings.Builder
		for _, file := range span.FindAllStringSubmatch(cells[2], -1) {
			text, err := os.ReadFile(filepath.Join(root, file[1]))
			must(t, err)
			source.Write(text)
		}
		for _, function := range span.FindAllStringSubmatch(cells[1], -1) {
			if !strings.Contains(source.String(), ") "+function[1]+"(") {
				t.Errorf("CONTRIBUTING.md:%d: there is no method %s in %s", l.number, function[1], cells[2])
			}
		}
	}
	if steps == 0 {
		t.Error("CONTRIBUTING.md has no such steps")
	}
}
