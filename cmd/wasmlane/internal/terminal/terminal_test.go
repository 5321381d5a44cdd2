package terminal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestPlain(t *testing.T) {
	if got, want := Plain("µs\x1b[2J\r\n\u009b\u202e\xff"), "µs�[2J  ���"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestScreen(t *testing.T) {
	const status = eraseLine + wrapOff + "busy" + wrapOn
	for live, want := range map[bool]string{
		false: "a�b\n",
		true:  status + eraseLine + "\x1b[31ma�b\x1b[0m\n" + status,
	} {
		file, err := os.Create(filepath.Join(t.TempDir(), "screen"))
		if err != nil {
			t.Fatal(err)
		}
		screen := NewScreen(file)
		if live {
			screen.live, screen.colour = true, true
		}
		screen.Status("busy")
		fmt.Fprintln(screen, screen.Paint(Red, "a\x1bb"))
		file.Close()
		if got, err := os.ReadFile(file.Name()); err != nil || string(got) != want {
			t.Errorf("live %v: got %q, %v; want %q", live, got, err, want)
		}
	}
}

func TestJSONEscapesWhatATerminalObeys(t *testing.T) {
	const text = "µ\x1b\x7f\u009b\u202e\U000e0001"
	var line bytes.Buffer
	var back string
	if err := errors.Join(JSON(&line, text), json.Unmarshal(line.Bytes(), &back)); err != nil || back != text ||
		line.String() != `"µ\u001b\u007f\u009b\u202e\udb40\udc01"`+"\n" {
		t.Errorf("%q, %v", &line, err)
	}
}

func TestTableKeepsCellsInTheirColumns(t *testing.T) {
	var got bytes.Buffer
	if Table(&got, " ", [][]string{{"a\tb\n", "c"}, {"\x1b", ""}}); got.String() != " a b   c\n �\n" {
		t.Errorf("%q", &got)
	}
}
