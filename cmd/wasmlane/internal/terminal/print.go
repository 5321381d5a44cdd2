package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
)

// Line prints one line, made plain.
func Line(out io.Writer, format string, args ...any) {
	fmt.Fprintln(out, Plain(fmt.Sprintf(format, args...)))
}

// Table prints rows in aligned columns, with each cell made plain.
func Table(out io.Writer, indent string, rows [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, Plain(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush() // A Builder takes everything.
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(out, indent+strings.TrimRight(line, " \n"))
	}
}

// JSON prints value on one line. It also escapes the controls beyond ASCII,
// which encoding/json lets through and some terminals obey.
func JSON[T any](out io.Writer, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var line strings.Builder
	for _, r := range string(encoded) {
		if unicode.IsPrint(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(out, line.String())
	return err
}
