// Package view renders the dashboard's HTML. A page's first content and its
// updates come from the same components, and the browser only patches them in.
//
// Names, labels, reasons and error texts come from peers and plugins. templ
// escapes them, clip bounds them, and render removes what would steer a display.
// An element that may come, go or move between updates has an id, by which the
// browser keeps it.
package view

//go:generate go tool templ generate -log-level warn

import (
	"bytes"
	"context"
	"unicode"

	"github.com/a-h/templ"

	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
)

// These bound a rendering, and so the cost of an update, whatever the node's size.
const (
	maxSpokes = 12
	maxTiles  = 300
	// maxGlance is for the overview's lists, and maxRows for any other.
	maxGlance = 5
	maxRows   = 100
	maxGroups = 12
	maxSeries = 8
	maxLabels = 6
	maxText   = 300
)

// Render returns the changing part of the page that was asked for.
func (r Request) Render(round *monitor.Round) ([]byte, error) { return render(content(r.on(round))) }

// Document returns the whole page.
func (r Request) Document(round *monitor.Round) ([]byte, error) {
	frame, err := round.Frame(r)
	if err != nil {
		return nil, err
	}
	return render(document(r.on(round), string(frame)))
}

// first returns the start of a list whose length somebody else chose.
func first[T any](list []T, most int) []T { return list[:min(len(list), most)] }

func render(c templ.Component) ([]byte, error) {
	var html bytes.Buffer
	if err := c.Render(context.Background(), &html); err != nil {
		return nil, err
	}
	// Map also mends invalid UTF-8, for which a browser would close the websocket.
	return bytes.Map(harmless, html.Bytes()), nil
}

// harmless replaces the characters that command a terminal or reverse the text around them.
func harmless(r rune) rune {
	switch {
	case ' ' <= r && r <= '~', r == '\u00a0':
		return r
	case unicode.IsSpace(r):
		return ' '
	case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
		return unicode.ReplacementChar
	}
	return r
}
