package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"github.com/docker/go-units"
)

func nearest(word string, candidates []string) (best string, distance int) {
	word = word[:min(len(word), 64)]
	for i, candidate := range candidates {
		if d := levenshtein.ComputeDistance(word, candidate); i == 0 || d < distance {
			best, distance = candidate, d
		}
	}
	return best, distance
}

func asText(text string) (string, error) { return text, nil }

func asChoice(valid []string) func(string) (string, error) {
	return func(text string) (string, error) {
		word := strings.ToLower(strings.TrimSpace(text))
		if slices.Contains(valid, word) {
			return word, nil
		}
		guess, _ := nearest(word, valid)
		return "", fmt.Errorf("%q is not one of %s; the nearest is %s", text, strings.Join(valid, ", "), guess)
	}
}

func asCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n <= 0 {
		return 0, fmt.Errorf("%q is not a whole number above zero", text)
	}
	return n, nil
}

func asSpinners(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return cmp.Or(n, -1), nil // Whoever types 0 means none, not the default.
}

func asSize(text string) (int, error) {
	// Kubernetes writes 64Mi.
	n, err := units.RAMInBytes(strings.TrimSuffix(strings.ToLower(strings.Join(strings.Fields(text), "")), "i"))
	if err != nil || n <= 0 {
		return 0, fmt.Errorf("%q is not a size above zero, such as 4096, 64k or 1GiB", text)
	}
	return int(n), nil
}

func asNumberUpTo(most int) func(string) (int, error) {
	return func(text string) (int, error) {
		// Traffic classes are often written in hex. A leading zero does not mean octal.
		digits, base := strings.ToLower(text), 10
		if hex, ok := strings.CutPrefix(digits, "0x"); ok {
			digits, base = hex, 16
		}
		n, err := strconv.ParseUint(digits, base, 32)
		if err != nil || n > uint64(most) {
			return 0, fmt.Errorf("%q is not a whole number from 0 to %d", text, most)
		}
		return int(n), nil
	}
}

func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func (c *Config) fillLanes(text string) error {
	kinds, err := parseLanes(splitList(text))
	if err == nil && len(kinds) == 0 {
		err = fmt.Errorf("%q names no lane", text)
	}
	if len(c.Lanes) == 0 {
		c.Lanes = kinds
	}
	return err
}

func parseLanes(words []string) ([]string, error) {
	var kinds []string
	for _, word := range words {
		kind, err := asChoice(laneKinds)(word)
		if err != nil {
			return nil, err
		}
		kinds = append(kinds, kind)
	}
	return kinds, nil
}

func (c *Config) fillLabels(text string) error {
	labels := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, ok := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); ok && name != "" {
			labels[name] = strings.TrimSpace(value)
		} else if ok || name != "" {
			return fmt.Errorf("%q is not of the form name=value", pair)
		}
	}
	maps.Copy(labels, c.Labels)
	c.Labels = labels
	return nil
}
