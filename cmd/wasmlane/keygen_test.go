//go:build linux

package main

import (
	"errors"
	"log/slog"
	"regexp"
	"testing"

	"github.com/wasmlane/wasmlane/core"
)

func TestKeygen(t *testing.T) {
	generate := func() string {
		key := start(t, "keygen").wait(0).stdout.String()
		if !regexp.MustCompile(`^[0-9a-f]{64}\n$`).MatchString(key) {
			t.Fatalf("it printed %q", key)
		}
		return key
	}
	open := func(key string) *core.Node {
		t.Setenv("WASMLANE_KEY", key)
		node, err := core.Open(core.Config{Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { node.Close() })
		return node
	}

	key := generate()
	address, err := open(key).Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := open(key).Dial(t.Context(), address); err != nil {
		t.Errorf("with the same key: %v", err)
	}
	if _, err := open(generate()).Dial(t.Context(), address); !errors.Is(err, core.ErrKeyMismatch) {
		t.Errorf("with a second key: got %v, want a mismatch", err)
	}
	start(t, "keygen", "extra").fails("extra")
}
