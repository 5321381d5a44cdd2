// Package flags has command-line values that accept settings as people type
// them: in any letter case, and with spaces around them.
package flags

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Value parses one flag into a variable. It implements pflag.Value.
type Value[T comparable] struct {
	target *T
	kind   string
	parse  func(string) (T, error)
}

// Set parses text and stores the result.
func (v Value[T]) Set(text string) error {
	parsed, err := v.parse(strings.TrimSpace(text))
	if err == nil {
		*v.target = parsed
	}
	return err
}

// Type names the flag's argument in the help.
func (v Value[T]) Type() string { return v.kind }

// String is empty for a zero value, so that the help shows no default.
func (v Value[T]) String() string {
	var zero T
	if *v.target == zero {
		return ""
	}
	return fmt.Sprint(*v.target)
}

var sizeSyntax = regexp.MustCompile(`^(\d+)\s*(?:([kmg])i?)?b?$`)

// Size is a number of bytes up to most. Every unit is binary: 64k is 65536.
func Size(target *int, most int) Value[int] {
	return Value[int]{target, "BYTES", func(text string) (int, error) {
		parts := sizeSyntax.FindStringSubmatch(strings.ToLower(text))
		if parts == nil {
			return 0, errors.New("want a whole number of bytes, such as 8, 64k or 1MiB")
		}
		shift := map[string]int{"k": 10, "m": 20, "g": 30}[parts[2]]
		n, err := strconv.Atoi(parts[1])
		if err != nil || n > most>>shift {
			return 0, fmt.Errorf("the limit is %s", humanize.IBytes(uint64(most)))
		}
		return n << shift, nil
	}}
}

// Count is a whole number from 1 to most.
func Count(target *int, most int) Value[int] {
	return Value[int]{target, "N", func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > most {
			return 0, fmt.Errorf("want a whole number from 1 to %d", most)
		}
		return n, nil
	}}
}

// Duration is a length of time that is not negative.
func Duration(target *time.Duration) Value[time.Duration] {
	return Value[time.Duration]{target, "D", func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ReplaceAll(strings.ToLower(text), " ", ""))
		if err != nil || d < 0 {
			return 0, errors.New("want a length of time with its unit, such as 500ms, 10s or 2m")
		}
		return d, nil
	}}
}

// Timeout is a Duration above zero.
func Timeout(target *time.Duration) Value[time.Duration] {
	v := Duration(target)
	return Value[time.Duration]{target, v.kind, func(text string) (time.Duration, error) {
		d, err := v.parse(text)
		if err == nil && d == 0 {
			err = errors.New("it must be more than 0")
		}
		return d, err
	}}
}

// Choice is one of the lower-case words given.
func Choice(target *string, words ...string) Value[string] {
	return Value[string]{target, strings.Join(words, "|"), func(text string) (string, error) {
		word := strings.ToLower(text)
		if !slices.Contains(words, word) {
			return "", fmt.Errorf("want one of %s", strings.Join(words, ", "))
		}
		return word, nil
	}}
}

// Text is an address or a path. An empty one is refused: it is usually an unset
// shell variable, and would silently select the default.
func Text(target *string, kind string) Value[string] {
	return Value[string]{target, kind, func(text string) (string, error) {
		if text == "" {
			return "", errors.New("it is empty")
		}
		return text, nil
	}}
}
