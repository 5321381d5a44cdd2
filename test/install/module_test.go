package install

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/wasmlane/wasmlane"

// A shell runs commands in a folder, with variables beyond the test's own.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), name, args...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), s.env...)
	return cmd
}

// run returns the standard output of a command that must succeed.
func (s shell) run(name string, args ...string) string {
	s.t.Helper()
	cmd, stderr := s.command(name, args...), new(strings.Builder)
	cmd.Stderr = stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%v: %v\n%s%s", cmd, err, out, stderr)
	}
	return string(out)
}

func TestCoreLinksOnlyWhatItNeeds(t *testing.T) {
	// A list of what may be linked also keeps out the next library for HTTP, templates, commands, etcd or metrics.
	allowed := []string{
		module, "github.com/tetratelabs/wazero", "github.com/fsnotify/fsnotify", "github.com/agnivade/levenshtein",
		"github.com/docker/go-units", "golang.org/x/sys", "golang.org/x/sync",
	}
	banned := []string{"net/http", "html/template", "text/template", "flag", "expvar", module + "/cmd", module + "/dashboard", module + "/web"}
	for _, system := range []string{"linux", "darwin", "windows"} {
		sh := shell{t: t, env: []string{"GOOS=" + system}}
		linked := sh.run("go", "list", "-deps", "-f", "{{.ImportPath}} {{with .Module}}{{.Path}}{{end}}", module+"/core")
		if !strings.Contains(linked, module+"/core "+module+"\n") {
			t.Fatalf("core is not among:\n%s", linked)
		}
		for line := range strings.Lines(linked) {
			pkg, from, _ := strings.Cut(strings.TrimSpace(line), " ")
			holdsPkg := func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }
			if from != "" && !slices.Contains(allowed, from) || slices.ContainsFunc(banned, holdsPkg) {
				t.Errorf("on %s, core links %s", system, pkg)
			}
		}
	}
}

// `go install` refuses a module that has either.
func TestModuleReplacesAndExcludesNothing(t *testing.T) {
	var file struct {
		Module           struct{ Path string }
		Replace, Exclude []json.RawMessage
	}
	err := json.Unmarshal([]byte(shell{t: t}.run("go", "mod", "edit", "-json")), &file)
	if err != nil || file.Module.Path != module || len(file.Replace)+len(file.Exclude) > 0 {
		t.Errorf("go.mod has %s, %v", file, err)
	}
}
