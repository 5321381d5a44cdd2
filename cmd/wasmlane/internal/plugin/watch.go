package plugin

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
)

// settleTime lets an editor finish saving.
const settleTime = 100 * time.Millisecond

// watch builds now and after each change, until ctx ends. A failed build leaves the last module in place.
func (b builder) watch(ctx context.Context) error {
	changes, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer changes.Close()
	fmt.Fprintln(b.stdout, "watching this folder; Ctrl-C ends it")
	due := time.NewTimer(0)
	defer due.Stop()
	for {
		select {
		case event := <-changes.Events:
			if changesSource(event) {
				due.Reset(settleTime)
			}
		case err := <-changes.Errors:
			terminal.Line(b.stderr, "a change may have been missed: %v", err)
			due.Reset(settleTime)
		case <-due.C:
			// Folders come first, so that a save during the build causes another.
			if err := watchFolders(changes); err != nil {
				return err
			}
			if err := b.build(ctx); err != nil && ctx.Err() == nil {
				terminal.Line(b.stderr, "%v", err)
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func watchFolders(changes *fsnotify.Watcher) error {
	if err := changes.Add("."); err != nil {
		return fmt.Errorf("watch this folder: %w", err)
	}
	return filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		// A folder that has gone, or cannot be read, is no part of the build.
		if err == nil && entry.IsDir() && path != "." && (hidden(path) || changes.Add(path) != nil) {
			return fs.SkipDir
		}
		return nil
	})
}

// changesSource is false for the output, a log and an editor's own files, any of which could cause builds without end.
func changesSource(event fsnotify.Event) bool {
	if event.Op == fsnotify.Chmod || hidden(event.Name) {
		return false
	}
	if info, err := os.Stat(event.Name); err == nil && info.IsDir() {
		return event.Has(fsnotify.Create)
	}
	name := filepath.Base(event.Name)
	return filepath.Ext(name) == ".go" || name == "go.mod" || name == "go.sum"
}

func hidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }
