package sdk

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Params are the settings that a policy was loaded with.
//
// The getters ignore spaces around names and values, the letter case of names,
// and the difference between "-" and "_" in them. They return the default for a
// parameter that is absent or empty, and also beside an error.
type Params map[string]string

// String returns a parameter's text.
func (p Params) String(name, otherwise string) string {
	value, found := p[name]
	if !found {
		for _, key := range slices.Sorted(maps.Keys(p)) {
			if sameName(key, name) {
				value = p[key]
			}
		}
	}
	if value = strings.TrimSpace(value); value == "" {
		return otherwise
	}
	return value
}

// Int returns a whole number.
func (p Params) Int(name string, otherwise int) (int, error) {
	return get(p, name, otherwise, "a whole number", func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil
	})
}

// Float returns a finite number. "25%" is 0.25.
func (p Params) Float(name string, otherwise float64) (float64, error) {
	return get(p, name, otherwise, "a number such as 0.25 or 25%", func(text string) (float64, bool) {
		text, percent := strings.CutSuffix(text, "%")
		x, err := strconv.ParseFloat(text, 64)
		if percent {
			x /= 100
		}
		return x, err == nil && !math.IsNaN(x) && !math.IsInf(x, 0)
	})
}

// Bool accepts true, yes, on and 1, and false, no, off and 0.
func (p Params) Bool(name string, otherwise bool) (bool, error) {
	return get(p, name, otherwise, "true or false", func(text string) (bool, bool) {
		switch text {
		case "true", "yes", "on", "1":
			return true, true
		case "false", "no", "off", "0":
			return false, true
		}
		return false, false
	})
}

// Duration returns a time such as "250ms" or "1m30s", which is not negative.
func (p Params) Duration(name string, otherwise time.Duration) (time.Duration, error) {
	return get(p, name, otherwise, "a duration such as 250ms or 2s", func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(text)
		return d, err == nil && d >= 0
	})
}

// Size returns a number of bytes. "64k", "64KB", "64Ki" and "64KiB" are all 65,536.
func (p Params) Size(name string, otherwise uint64) (uint64, error) {
	return get(p, name, otherwise, "a size such as 4096 or 64KiB", parseSize)
}

// Only returns an error if there is a parameter beside these, so that a
// misspelt one does not go unnoticed.
func (p Params) Only(names ...string) error {
	for _, key := range slices.Sorted(maps.Keys(p)) {
		if !slices.ContainsFunc(names, func(name string) bool { return sameName(key, name) }) {
			return errors.New("unknown parameter " + quote(key) + "; the policy takes: " + strings.Join(names, ", "))
		}
	}
	return nil
}

// get passes parse the value in lower case, without the space before its unit.
func get[T int | uint64 | float64 | bool | time.Duration](p Params, name string, otherwise T, want string, parse func(string) (T, bool)) (T, error) {
	text := p.String(name, "")
	if text == "" {
		return otherwise, nil
	}
	plain := strings.ToLower(text)
	if number, unit, _ := strings.Cut(plain, " "); !strings.ContainsAny(unit, "0123456789") {
		plain = number + strings.TrimSpace(unit)
	}
	value, ok := parse(plain)
	if !ok {
		return otherwise, errors.New("parameter " + name + ": " + quote(text) + " is not " + want)
	}
	return value, nil
}

func sameName(a, b string) bool {
	plain := func(name string) string { return strings.ReplaceAll(strings.TrimSpace(name), "_", "-") }
	return strings.EqualFold(plain(a), plain(b))
}

func parseSize(text string) (uint64, bool) {
	text, shift := strings.TrimSuffix(text, "b"), 0
	for i, unit := range []string{"k", "m", "g", "t"} {
		if number, found := strings.CutSuffix(strings.TrimSuffix(text, "i"), unit); found {
			text, shift = number, 10*(i+1)
			break
		}
	}
	x, err := strconv.ParseFloat(text, 64)
	if x = math.Ldexp(x, shift); err != nil || !(x >= 0 && x < math.MaxUint64) {
		return 0, false
	}
	return uint64(x), true
}
