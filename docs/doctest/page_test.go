// Package doctest holds the manual to the code. It follows the links, compiles
// the Go, runs each block fenced as sh, and checks the words of every other command.
package doctest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/wasmlane/wasmlane"

// root is the checkout.
var root, _ = filepath.Abs("../..")

// A page is a Markdown file. Its name is its path in the checkout.
type page struct {
	name   string
	prose  []line
	blocks []block
}

type line struct {
	number int
	text   string
}

// A block is code. An indented one has no language, and is a single line.
type block struct {
	page, language, text string
	line                 int
}

func (b block) String() string { return fmt.Sprintf("%s:%d", b.page, b.line) }

func parse(name, text string) page {
	p := page{name: name}
	var fenced *block
	for i, text := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		language, fence := strings.CutPrefix(text, "```")
		switch {
		case fence && fenced == nil:
			fenced = &block{page: name, language: language, line: i + 2}
		case fence:
			p.blocks, fenced = append(p.blocks, *fenced), nil
		case fenced != nil:
			fenced.text += text + "\n"
		case strings.HasPrefix(text, "    "):
			p.blocks = append(p.blocks, block{page: name, text: strings.TrimSpace(text), line: i + 1})
		default:
			p.prose = append(p.prose, line{i + 1, text})
		}
	}
	return p
}

var aPage = regexp.MustCompile(`^(README|CONTRIBUTING|CHANGELOG|docs/[^/]+)\.md$`)

// readPages lists every folder, which also tells Go's test cache of a change to the sources.
var readPages = sync.OnceValues(func() (map[string]page, error) {
	all, checkout := map[string]page{}, os.DirFS(root)
	return all, fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist): // Another test's scratch folder has gone.
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || name == "bin" || name == "dist"):
			return fs.SkipDir
		case aPage.MatchString(name):
			text, err := fs.ReadFile(checkout, name)
			all[name] = parse(name, string(text))
			return err
		}
		return nil
	})
})

func pages(t *testing.T) map[string]page {
	t.Helper()
	all, err := readPages()
	must(t, err)
	if len(all["README.md"].blocks) == 0 {
		t.Fatal("found no README with code in", root)
	}
	return all
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
