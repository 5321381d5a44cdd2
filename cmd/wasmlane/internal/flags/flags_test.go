package flags

import (
	"strings"
	"testing"
	"time"
)

// check sets value from each text. A refusal must mention its cause and leave the variable alone.
func check[T comparable](t *testing.T, value Value[T], good map[string]T, bad map[string]string) {
	t.Helper()
	for text, want := range good {
		if err := value.Set(text); err != nil || *value.target != want {
			t.Errorf("%q: got %v, %v; want %v", text, *value.target, err, want)
		}
	}
	for text, cause := range bad {
		before := *value.target
		if err := value.Set(text); err == nil || !strings.Contains(err.Error(), cause) || *value.target != before {
			t.Errorf("%q: got %v, %v; want an error about %q", text, *value.target, err, cause)
		}
	}
}

func TestSize(t *testing.T) {
	check(t, Size(new(int), 1<<30), map[string]int{
		"0": 0, "010": 10, "8B": 8, "65536": 65536, "64k": 65536, "64KiB": 65536, " 64 K ": 65536, "64kb\n": 65536,
		"16M": 16 << 20, "1 GiB": 1 << 30,
	}, map[string]string{
		"": "whole number", "-1": "whole number", "1.5k": "whole number", "k": "whole number", "8i": "whole number",
		"1025M": "limit", "1073741825": "limit", "99999999999999999999g": "limit",
	})
}

func TestCount(t *testing.T) {
	check(t, Count(new(int), 100), map[string]int{"1": 1, " 010\n": 10, "100": 100},
		map[string]string{"0": "1 to 100", "101": "1 to 100", "-3": "1 to 100", "many": "1 to 100"})
}

func TestDuration(t *testing.T) {
	check(t, Duration(new(time.Duration)), map[string]time.Duration{"0": 0, " 5 S\n": 5 * time.Second, "1m30s": 90 * time.Second},
		map[string]string{"5": "unit", "-1s": "length of time", "": "unit"})
}

func TestTimeout(t *testing.T) {
	check(t, Timeout(new(time.Duration)), map[string]time.Duration{"2M": 2 * time.Minute}, map[string]string{"0": "more than 0", "5": "unit"})
}

func TestChoice(t *testing.T) {
	check(t, Choice(new(string), "shm", "tcp"), map[string]string{" SHM\n": "shm"}, map[string]string{"udp": "shm, tcp"})
}

func TestText(t *testing.T) {
	check(t, Text(new(string), "FILE"), map[string]string{" My Policy.wasm\n": "My Policy.wasm"}, map[string]string{" ": "empty"})
}
