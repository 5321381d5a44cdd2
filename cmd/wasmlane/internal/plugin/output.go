package plugin

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
)

// An output is the path of a module that a command writes.
type output string

// check refuses a place that cannot take a module, or holds something else.
func (o output) check() error {
	path := string(o)
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("the output's folder: %w; make it first", err)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil
	case !info.Mode().IsRegular():
		return fmt.Errorf("the output %s is not a regular file; name a .wasm file", path)
	case info.Size() > 0 && !strings.EqualFold(filepath.Ext(path), ".wasm") && !holdsModule(path):
		return fmt.Errorf("the output %s exists and is no wasm module; name another file", path)
	}
	return nil
}

func holdsModule(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [4]byte
	_, err = io.ReadFull(file, magic[:])
	return err == nil && string(magic[:]) == "\x00asm"
}

// replace writes by renaming, so that a node that watches the file never sees part of a module.
func (o output) replace(wasm []byte, log io.Writer) error {
	path := string(o)
	draft := filepath.Join(filepath.Dir(path), ".wasmlane-"+rand.Text())
	err := os.WriteFile(draft, wasm, 0o666)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // It may never have been made.
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	fmt.Fprintf(log, "wrote %s (%s)\n", terminal.Plain(path), humanize.IBytes(uint64(len(wasm))))
	return nil
}
