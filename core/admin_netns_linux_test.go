//go:build netns

package core

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The command and the node are the real programs, each in a network namespace of its own.
func TestNetnsPluginCommands(t *testing.T) {
	isolate(t, func(t *testing.T) {
		dir := t.TempDir()
		program := filepath.Join(dir, "wasmlane")
		shell(t, `go build -buildvcs=false -o "$PROGRAM" ../cmd/wasmlane`, "env", "PROGRAM="+program)
		t.Setenv("WASMLANE_KEY", strings.Repeat("07", KeySize))
		t.Setenv("WASMLANE_ADMIN_TOKEN", testToken)
		const serve = `ip link set lo up; exec "$SERVER" perf serve --listen :7400`
		farHost{startProcess(t, "", "env", "SERVER="+program, "unshare", "--net", "sh", "-ec", serve)}.link(0, "10.0.0.%d/24")

		recordingFile := filepath.Join(dir, "far.rec")
		for _, step := range [][]string{
			{"shadow: prefer-tcp", "push", "stock:prefer-tcp", "--shadow"},
			{"answers differ", "list"},
			{"in force: prefer-tcp", "promote"},
			{"decisions of perf-server", "record", "--duration=0", "-o", recordingFile},
			{"in force: default", "rollback"},
		} {
			output, err := exec.Command(program, append(append([]string{"plugin"}, step[1:]...), farAddress)...).CombinedOutput()
			if err != nil || !strings.Contains(string(output), step[0]) {
				t.Fatalf("%q: %v, want %q in:\n%s", step[1:], err, step[0], output)
			}
		}
		_, err := os.Stat(recordingFile)
		must(t, err)

		e := dial(t, openNode(t, Config{}), farAddress)
		if lane := e.Snapshot().Plan.Ordered; lane != "tcp/near0" {
			t.Fatalf("the node is reached by %s", lane)
		}
		_, err = e.Admin("a guess").RollBackPolicy(soon(t))
		wantError(t, err, "not this node's", fs.ErrPermission)
	})
}
