package doctest

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	span        = regexp.MustCompile("`([^`]+)`")
	heading     = regexp.MustCompile(`^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// hasAnchor follows GitHub's way of naming a heading.
func (p page) hasAnchor(anchor string) bool {
	return slices.ContainsFunc(p.prose, func(l line) bool {
		title := heading.FindStringSubmatch(strings.ToLower(l.text))
		return title != nil && strings.ReplaceAll(punctuation.ReplaceAllString(title[1], ""), " ", "-") == anchor
	})
}

func TestLinksLeadSomewhere(t *testing.T) {
	all, inREADME := pages(t), map[string]bool{}
	for _, p := range all {
		for _, l := range p.prose {
			for _, match := range link.FindAllStringSubmatch(span.ReplaceAllString(l.text, ""), -1) {
				if strings.Contains(match[1], "://") {
					continue
				}
				file, anchor, _ := strings.Cut(match[1], "#")
				target := p.name
				if file != "" {
					target = path.Join(path.Dir(p.name), file)
				}
				if _, err := os.Stat(filepath.Join(root, target)); err != nil {
					t.Errorf("%s:%d: %v", p.name, l.number, err)
				} else if anchor != "" && !all[target].hasAnchor(anchor) {
					t.Errorf("%s:%d: %s has no heading #%s", p.name, l.number, target, anchor)
				}
				inREADME[target] = inREADME[target] || p.name == "README.md"
			}
		}
	}
	for name := range all {
		if path.Dir(name) == "docs" && !inREADME[name] {
			t.Errorf("the README does not list %s", name)
		}
	}
}

var sourcePath = regexp.MustCompile(`^(\.ci|bench|cmd|core|dashboard|docs|etcd|examples|hostfabric|internal|interop|plugins|protocols|sdk|web)/[\w./*-]*$`)

func TestNamedSourcesExist(t *testing.T) {
	for _, p := range pages(t) {
		if p.name == "CHANGELOG.md" {
			continue // It names what has gone.
		}
		for _, l := range p.prose {
			for _, match := range span.FindAllStringSubmatch(l.text, -1) {
				if !sourcePath.MatchString(match[1]) {
					continue
				}
				if found, _ := filepath.Glob(filepath.Join(root, match[1])); len(found) == 0 {
					t.Errorf("%s:%d: there is no %s", p.name, l.number, match[1])
				}
			}
		}
	}
}
