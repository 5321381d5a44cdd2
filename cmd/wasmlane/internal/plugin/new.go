package plugin

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// sdkCopy is where the template's go.mod looks for the SDK.
const sdkCopy = "third_party/wasmlane"

//go:embed template
var templates embed.FS

// scaffold maps each file of a new policy to its template.
var scaffold = map[string]string{
	"main.go":           "main.go.tmpl",
	"main_test.go":      "main_test.go.tmpl",
	"go.mod":            "go.mod.tmpl",
	sdkCopy + "/go.mod": "sdk.mod.tmpl",
}

func newCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "new NAME",
		Short:   "Make a folder with a policy, its test and a copy of the SDK",
		Example: "  wasmlane plugin new my-policy",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := strings.TrimSpace(args[0])
			if err := create(dir); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), nextSteps, shellPath(dir), defaultOutput)
			return nil
		},
	}
}

const nextSteps = `The policy is in main.go. Next:

    cd %s
    go test ./...
    wasmlane plugin test
    wasmlane plugin build
    wasmlane plugin check %[2]s
    wasmlane demo --policy %[2]s
`

// create makes a policy in dir, which must be new or empty, and names it after dir.
func create(dir string) error {
	name, err := policyName(dir)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; choose another name", err)
	}
	for _, entry := range entries {
		// A hidden entry, such as .git, is in nobody's way.
		if !strings.HasPrefix(entry.Name(), ".") {
			return fmt.Errorf("%s already exists and is not empty; choose another name", dir)
		}
	}
	files, err := render(name)
	if err != nil {
		return err
	}
	for file, content := range files {
		file = filepath.Join(dir, file)
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(file, content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

func policyName(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("the name is empty; try `wasmlane plugin new my-policy`")
	}
	if !utf8.ValidString(dir) || terminal.Plain(dir) != dir {
		return "", fmt.Errorf("the name %q is not printable text; use letters, digits and dashes", dir)
	}
	if strings.Contains(dir, "...") {
		return "", fmt.Errorf("the go command takes the dots in %q for a wildcard; leave them out", dir)
	}
	abs, err := filepath.Abs(dir)
	name := filepath.Base(abs)
	if len(name) > caller.MaxName {
		return "", fmt.Errorf("the name has %d bytes and the limit is %d; shorten it", len(name), caller.MaxName)
	}
	return name, err
}

// render returns the new folder's files by their paths.
func render(name string) (map[string][]byte, error) {
	files, sources := map[string][]byte{}, template.Must(template.ParseFS(templates, "template/*"))
	for file, source := range scaffold {
		var text bytes.Buffer
		if err := sources.ExecuteTemplate(&text, source, name); err != nil {
			return nil, err
		}
		files[file] = text.Bytes()
	}
	return files, fs.WalkDir(wasmlane.SDK, ".", func(file string, _ fs.DirEntry, err error) error {
		// The SDK's own tests need more than the standard library.
		if err == nil && path.Ext(file) == ".go" && !strings.HasSuffix(file, "_test.go") && !strings.Contains(file, "/testdata/") {
			files[path.Join(sdkCopy, file)], err = wasmlane.SDK.ReadFile(file)
		}
		return err
	})
}

var shellSafe = regexp.MustCompile(`^[\w./][\w./-]*$`)

// shellPath returns dir in a form that is safe to paste after cd.
func shellPath(dir string) string {
	if strings.HasPrefix(dir, "-") {
		dir = "./" + dir
	}
	if shellSafe.MatchString(dir) {
		return dir
	}
	return "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
}
