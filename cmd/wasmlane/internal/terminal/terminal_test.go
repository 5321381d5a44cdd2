package terminal

import (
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
