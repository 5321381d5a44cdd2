package sandbox

import (
	"bytes"
	"strings"
	"unicode"
)

const (
	maxLine = 512
	// maxOutput is how much of one call's output is looked at.
	maxOutput = 64 << 10
)

// output is a guest's standard output and error, cut into lines.
type output struct {
	printLine func(string)
	line      []byte
	written   int
	// lastWords is the line with which a Go guest began to crash. What follows
	// is a stack dump, and is dropped.
	lastWords string
}

func (o *output) Write(p []byte) (int, error) {
	kept := p[:min(len(p), maxOutput-o.written)]
	o.written += len(kept)
	for part := range bytes.Lines(kept) {
		text, complete := bytes.CutSuffix(part, []byte("\n"))
		o.line = append(o.line, text[:min(len(text), maxLine-len(o.line))]...)
		if complete {
			o.endLine()
		}
	}
	return len(p), nil
}

func (o *output) endLine() {
	if len(o.line) > 0 && o.lastWords == "" {
		line := printable(string(o.line))
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			o.lastWords = line
		}
		o.printLine(line)
	}
	o.line = o.line[:0]
}

// finish ends one call's output, and returns the guest's last words if it crashed.
func (o *output) finish() string {
	o.endLine()
	lastWords := o.lastWords
	o.written, o.lastWords = 0, ""
	return lastWords
}

// printable makes a guest's text short, and harmless in a log or terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text[:min(len(text), maxLine)])
}
