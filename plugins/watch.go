package plugins

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/wasmlane/wasmlane/plugins/internal/sandbox"
)

const (
	// settleTime lets a writer finish before the file is read.
	settleTime = 25 * time.Millisecond
	// recheckTime catches what sends no event here: a replaced directory, a link
	// further up the path, a network file system.
	recheckTime = time.Second
)

// Watch passes the file at path to load, and fails if that does. Then it does so
// from its own goroutine whenever the content changes, and passes errors to
// report. Close waits for that goroutine, so load and report must not call it.
func Watch(path string, load func(wasm []byte) error, report func(error)) (io.Closer, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, watchError(path, err)
	}
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, watchError(path, err)
	}
	w := &watcher{path: abs, load: load, report: report, events: events, written: true}
	if err := w.check(); err != nil {
		events.Close()
		return nil, err
	}
	w.running.Go(w.run)
	return w, nil
}

func watchError(path string, err error) error { return fmt.Errorf("watch policy %s: %w", path, err) }

// A watcher watches directories, since a watch on a file ends when it is replaced.
type watcher struct {
	path    string
	load    func([]byte) error
	report  func(error)
	events  *fsnotify.Watcher
	running sync.WaitGroup

	// target is path with its links resolved.
	target string
	// seen is the file at the last check, and nil if there was none. Its time is
	// too coarse to show every write, so written says that an event named it.
	seen    os.FileInfo
	written bool
	// tried is the hash of what was last passed to load. Whatever became of it,
	// refused or rolled back, it is not passed again until the content has changed.
	tried [sha256.Size]byte
}

func (w *watcher) Close() error {
	err := w.events.Close()
	w.running.Wait()
	return err
}

func (w *watcher) run() {
	next := time.NewTimer(recheckTime)
	defer next.Stop()
	settling := false
	for {
		select {
		case event, open := <-w.events.Events:
			if !open {
				return
			}
			// A neighbour's event may be a swap of links, but must not put the check off.
			ours := event.Name == w.path || event.Name == w.target
			if ours || !settling {
				next.Reset(settleTime)
			}
			settling, w.written = true, w.written || ours
		case _, open := <-w.events.Errors:
			if !open {
				return
			}
			w.written = true // Events were lost.
		case <-next.C:
			if err := w.check(); err != nil && w.report != nil {
				w.report(err)
			}
			settling = false
			next.Reset(recheckTime)
		}
	}
}

// check loads the file if it has changed. It returns each failure once.
func (w *watcher) check() error {
	w.follow()
	info, err := os.Stat(w.path)
	changed := w.written || !sameVersion(info, w.seen)
	w.seen, w.written = info, false
	if !changed {
		return nil
	}
	if err != nil {
		return watchError(w.path, err)
	}
	wasm, err := readModule(w.path, info)
	if err != nil {
		return refused(w.path, err)
	}
	sum := sha256.Sum256(wasm)
	if sum == w.tried {
		return nil
	}
	w.tried = sum
	return w.load(wasm)
}

// follow watches the directories of the path and of what it now leads to. One
// that cannot be watched is left to the periodic check.
func (w *watcher) follow() {
	dirs := []string{filepath.Dir(w.path)}
	if target, err := filepath.EvalSymlinks(w.path); err == nil {
		w.target = target
		dirs = append(dirs, filepath.Dir(target))
	}
	for _, dir := range w.events.WatchList() {
		if !slices.Contains(dirs, dir) {
			_ = w.events.Remove(dir)
		}
	}
	for _, dir := range dirs {
		_ = w.events.Add(dir)
	}
}

func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func readModule(path string, info os.FileInfo) ([]byte, error) {
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file; name the .wasm file itself")
	}
	if err := sandbox.CheckSize(info.Size()); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}
