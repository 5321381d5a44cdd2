package doctest

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A checker is the compiler's type checker, which unlike the compiler can let a snippet leave a variable unused.
type checker struct {
	files    *token.FileSet
	scope    string // the text of testdata/scope.go
	compiled types.Importer
	etcd     *types.Package
}

// newChecker compiles, in one build, all that the scope and the given programs import.
func newChecker(t *testing.T, programs []block) *checker {
	scope, err := os.ReadFile("testdata/scope.go")
	must(t, err)
	c := &checker{files: token.NewFileSet(), scope: string(scope)}

	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}")
	for _, program := range append(programs, block{page: "scope.go", text: c.scope}) {
		file, err := parser.ParseFile(c.files, program.page, program.text, parser.ImportsOnly)
		must(t, err)
		for _, spec := range file.Imports {
			if path, _ := strconv.Unquote(spec.Path.Value); !strings.Contains(path, "etcd") {
				list.Args = append(list.Args, path)
			}
		}
	}
	list.Stderr = t.Output()
	listed, err := list.Output()
	must(t, err)
	exports := map[string]string{}
	for entry := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(entry), "=")
		exports[path] = file
	}
	c.compiled = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	c.loadEtcd(t)
	return c
}

// loadEtcd reads that module's declarations without its dependencies, which this one does not
// have. So the calls of etcd's own client go unchecked here; that module's example compiles them.
func (c *checker) loadEtcd(t *testing.T) {
	names, err := filepath.Glob(filepath.Join(root, "etcd", "*.go"))
	must(t, err)
	var files []*ast.File
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(c.files, name, nil, 0)
			must(t, err)
			files = append(files, file)
		}
	}
	config := types.Config{Importer: c.compiled, IgnoreFuncBodies: true, Error: func(error) {}}
	c.etcd, _ = config.Check(module+"/etcd", c.files, files, nil)
}

func (c *checker) Import(path string) (*types.Package, error) {
	if path == c.etcd.Path() {
		return c.etcd, nil
	}
	return c.compiled.Import(path)
}

func isProgram(b block) bool { return b.language == "go" && strings.HasPrefix(b.text, "package ") }

// check takes a whole program, declarations or statements.
func (c *checker) check(b block) error {
	source := fmt.Sprintf("//line %s:1\n%s", b, b.text)
	switch {
	case isProgram(b):
	case strings.HasPrefix(b.text, "func "), strings.HasPrefix(b.text, "type "):
		source = c.scope + source
	default:
		source = c.scope + "func _() {\n" + source + "}"
	}
	file, err := parser.ParseFile(c.files, "scope.go", source, 0)
	if err != nil {
		return err
	}
	var problems []error
	config := types.Config{Importer: c, Error: func(err error) {
		if isProgram(b) || !excused.MatchString(err.Error()) {
			problems = append(problems, err)
		}
	}}
	_, _ = config.Check("snippet", c.files, []*ast.File{file}, nil)
	return errors.Join(problems...)
}

var excused = regexp.MustCompile(`(declared|imported( as \w+)?) and not used|could not import go\.etcd\.io`)

func TestGoCompiles(t *testing.T) {
	t.Parallel()
	var code, programs []block
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			if b.language == "go" {
				code = append(code, b)
			}
			if isProgram(b) {
				programs = append(programs, b)
			}
		}
	}
	c := newChecker(t, programs)
	for _, b := range code {
		if err := c.check(b); err != nil {
			t.Error(err)
		}
	}

	for _, wrong := range []string{
		"ep.Transmit(ctx)\n",
		"err = ep.Flush()\n",
		"store.Resolve(ctx, 1)\n",
		"unknown.Close()\n",
		"package main\nfunc main() { unused := 1 }\n",
	} {
		if c.check(block{page: "wrong.md", line: 1, language: "go", text: wrong}) == nil {
			t.Errorf("the checker accepts %q", wrong)
		}
	}
}

// In prose these words stand for a package or a variable of the scope.
var qualified = regexp.MustCompile(`(?:^|[ (*])((?:core|group|typed|dashboard|etcd|stock|sdk|sdktest|plugintest|situation|node|ep|g|store)\.[A-Z]\w*)`)

func TestNamesInProseExist(t *testing.T) {
	t.Parallel()
	c := newChecker(t, nil)
	file, err := parser.ParseFile(c.files, "scope.go", c.scope, 0)
	must(t, err)
	config := types.Config{Importer: c, Error: func(error) {}} // TestGoCompiles reports them.
	scope, _ := config.Check("snippet", c.files, []*ast.File{file}, nil)
	exists := func(owner, name string) bool {
		_, object := scope.Scope().Child(0).LookupParent(owner, token.NoPos)
		if imported, ok := object.(*types.PkgName); ok {
			return imported.Imported().Scope().Lookup(name) != nil
		}
		member, _, _ := types.LookupFieldOrMethod(object.Type(), true, nil, name)
		return member != nil
	}
	for _, p := range pages(t) {
		if p.name == "CHANGELOG.md" {
			continue // It names what has gone.
		}
		for _, l := range p.prose {
			for _, code := range span.FindAllStringSubmatch(l.text, -1) {
				for _, match := range qualified.FindAllStringSubmatch(code[1], -1) {
					if owner, name, _ := strings.Cut(match[1], "."); !exists(owner, name) {
						t.Errorf("%s:%d: there is no %s", p.name, l.number, match[1])
					}
				}
			}
		}
	}
}
