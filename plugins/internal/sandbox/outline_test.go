package sandbox

import (
	"strings"
	"testing"
)

func FuzzOutline(f *testing.F) {
	f.Add([]byte(wasmHeader + "\x04\x04\x01\x70\x00\x01"))
	f.Add([]byte(wasmHeader + "\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Add([]byte("#!/bin/sh\n"))
	f.Fuzz(func(t *testing.T, wasm []byte) {
		if err := checkOutline(wasm); err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("not one line: %q", err)
			}
		} else if checkOutline(wasm[:len(wasm)-1]) == nil {
			t.Fatal("accepted without its last byte")
		}
	})
}
