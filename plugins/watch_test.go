package plugins_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins"
)

func writePolicy(t *testing.T, path, name string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, rawGuest{name: name}.wasm(), 0o600))
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func (h *testHost) watch(path string) <-chan error {
	reports := make(chan error, 100)
	load := func(wasm []byte) error { return h.Load(h.t.Context(), wasm, path) }
	w, err := plugins.Watch(path, load, func(err error) { reports <- err })
	must(h.t, err)
	h.t.Cleanup(func() { must(h.t, w.Close()) })
	return reports
}

func TestWatchSurvives(t *testing.T) {
	link := func(t *testing.T, target, path string) {
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.Symlink(target, path+".new"))
		must(t, os.Rename(path+".new", path))
	}
	for name, put := range map[string]func(t *testing.T, path, version string){
		"writes in place": writePolicy,
		"renames": func(t *testing.T, path, version string) {
			writePolicy(t, path+".tmp", version)
			must(t, os.Rename(path+".tmp", path))
		},
		"delete and recreate": func(t *testing.T, path, version string) {
			must(t, os.RemoveAll(path))
			time.Sleep(60 * time.Millisecond)
			writePolicy(t, path, version)
		},
		"a new directory": func(t *testing.T, path, version string) {
			must(t, os.RemoveAll(filepath.Dir(path)))
			time.Sleep(60 * time.Millisecond)
			writePolicy(t, path, version)
		},
		"writes behind a link": func(t *testing.T, path, version string) {
			target := filepath.Join(filepath.Dir(path), "elsewhere", "real.wasm")
			writePolicy(t, target, version)
			if version == "v1" {
				link(t, target, path)
			}
		},
		"ConfigMap swaps": func(t *testing.T, path, version string) {
			dir, file := filepath.Split(path)
			old, _ := os.Readlink(dir + "..data")
			writePolicy(t, filepath.Join(dir, ".."+version, file), version)
			link(t, ".."+version, dir+"..data")
			if old == "" {
				link(t, filepath.Join("..data", file), path)
			} else {
				must(t, os.RemoveAll(dir+old))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, path := newHost(t), filepath.Join(t.TempDir(), "conf", "policy.wasm")
			put(t, path, "v1")
			h.watch(path)
			if got := h.Info().Name; got != "v1" {
				t.Fatalf("Watch returned with %s in force", got)
			}
			for _, version := range []string{"v2", "v3"} {
				put(t, path, version)
				eventually(t, "load of "+version, func() bool { return h.Info().Name == version })
			}
			if swaps := h.Info().Swaps; swaps != 3 {
				t.Errorf("%d swaps for three versions", swaps)
			}
		})
	}
}

func TestWatchReportsAHalfWrittenFile(t *testing.T) {
	h, path := newHost(t), filepath.Join(t.TempDir(), "policy.wasm")
	writePolicy(t, path, "old")
	reports := h.watch(path)

	wasm := rawGuest{name: "new"}.wasm()
	must(t, os.WriteFile(path+".tmp", wasm[:len(wasm)-3], 0o600))
	must(t, os.Rename(path+".tmp", path))
	eventually(t, "a report", func() bool { return len(reports) > 0 })
	wantError(t, <-reports, path, "cut short")
	if got := h.Info().Name; got != "old" {
		t.Fatalf("%s is in force", got)
	}
	must(t, os.WriteFile(path, wasm, 0o600))
	eventually(t, "load of the whole file", func() bool { return h.Info().Name == "new" })
}

func TestWatchReturnsTheFirstError(t *testing.T) {
	dir := t.TempDir()
	path, errLoad := filepath.Join(dir, "policy.wasm"), errors.New("no")
	watch := func(path string) error {
		_, err := plugins.Watch(path, func([]byte) error { return errLoad }, nil)
		return err
	}
	if err := watch(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent: %v", err)
	}
	wantError(t, watch(dir), "not a regular file")
	writePolicy(t, path, "v1")
	if err := watch(path); !errors.Is(err, errLoad) {
		t.Errorf("refused: %v", err)
	}
	must(t, os.Truncate(path, 17<<20))
	wantError(t, watch(path), "limit is 16 MiB")
}

func TestWatchCloseWaitsForLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.wasm")
	writePolicy(t, path, "v1")
	var begun, ended atomic.Int32
	w, err := plugins.Watch(path, func([]byte) error {
		begun.Add(1)
		time.Sleep(100 * time.Millisecond)
		ended.Add(1)
		return nil
	}, nil)
	must(t, err)
	writePolicy(t, path, "v2")
	eventually(t, "a second load", func() bool { return begun.Load() > 1 })
	must(t, w.Close())
	if ended.Load() != begun.Load() {
		t.Error("Close returned during a load")
	}
	must(t, w.Close())
}
