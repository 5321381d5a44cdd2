// Package terminal writes output that is lively on a terminal and plain elsewhere.
// Text from peers and plugins is not trusted, and goes through Plain.
package terminal

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"
)

// Plain replaces whatever a terminal would obey instead of showing.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// A Style is a terminal's code for a colour or weight.
type Style string

// The styles.
const (
	Bold    Style = "1"
	Faint   Style = "2"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Magenta Style = "35"
	Cyan    Style = "36"
)

const (
	eraseLine = "\r\x1b[K"
	// A status line that wrapped could not be erased.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// A Screen is a file with scrolling lines and, on a terminal, a status line
// beneath them. Any goroutine may use it.
type Screen struct {
	file         *os.File
	live, colour bool

	mu     sync.Mutex
	status string
}

// NewScreen returns a Screen that writes to file.
func NewScreen(file *os.File) *Screen {
	live := term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	return &Screen{file: file, live: live, colour: live && os.Getenv("NO_COLOR") == ""}
}

// Stderr is where a command shows its progress, and what it logs meanwhile.
var Stderr = NewScreen(os.Stderr)

// Busy names long work on Stderr's status line, until done is called.
func Busy(format string, args ...any) (done func()) {
	Stderr.Status(Plain(fmt.Sprintf(format, args...)))
	return func() { Stderr.Status("") }
}

// Live reports whether the status line is shown.
func (s *Screen) Live() bool { return s.live }

// Paint returns text, made plain, in the given style where the screen has colour.
func (s *Screen) Paint(style Style, text string) string {
	if !s.colour {
		return Plain(text)
	}
	return "\x1b[" + string(style) + "m" + Plain(text) + "\x1b[0m"
}

// Write adds whole lines above the status line.
func (s *Screen) Write(lines []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.status != "" {
		fmt.Fprint(s.file, eraseLine)
		defer s.drawLocked()
	}
	return s.file.Write(lines)
}

// Status replaces the status line. An empty one removes it.
func (s *Screen) Status(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live {
		s.status = line
		s.drawLocked()
	}
}

func (s *Screen) drawLocked() { fmt.Fprint(s.file, eraseLine+wrapOff+s.status+wrapOn) }

// Page replaces all that a terminal shows with as many of the lines as fit.
// Elsewhere it adds them, and an empty one.
func (s *Screen) Page(lines string) {
	if !s.live {
		fmt.Fprintln(s.file, lines)
		return
	}
	const home, eraseRest = "\x1b[H", "\x1b[J"
	rows := strings.Split(strings.TrimSuffix(lines, "\n"), "\n")
	if _, height, err := term.GetSize(int(s.file.Fd())); err == nil && height > 1 {
		rows = rows[:min(len(rows), height-1)]
	}
	fmt.Fprint(s.file, home+wrapOff+eraseLine+strings.Join(rows, "\n"+eraseLine)+wrapOn+"\n"+eraseRest)
}
