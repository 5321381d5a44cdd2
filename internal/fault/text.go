package fault

import (
	"strings"
	"unicode"
)

const maxText = 1024

// Printable makes a peer's text safe to put in an error, a log or a terminal.
func Printable(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
