// Package parse reads the kinds of setting that core and its subpackages share, as people type them.
package parse

import (
	"fmt"
	"strings"
	"time"
)

// Duration reads a time above zero, in any letter case and with spaces anywhere.
func Duration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a time above zero with a unit, such as 500ms or 30s", text)
	}
	return d, nil
}
