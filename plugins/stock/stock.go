// Package stock embeds the stock policies as wasm, so that an installed program
// needs no checkout. Their sources are the packages beneath this one. Run
// go generate after changing them or package sdk.
package stock

import (
	"compress/gzip"
	"embed"
	"fmt"
	"io"
	"strings"
)

//go:generate go run ./internal/generate default=builtin/wasm prefer-shm=prefershm/wasm prefer-tcp=prefertcp/wasm

// The names of the stock policies.
const (
	Default   = "default"
	PreferSHM = "prefer-shm"
	PreferTCP = "prefer-tcp"
)

//go:embed embedded/*.wasm.gz
var embedded embed.FS

// Names lists the stock policies.
func Names() []string { return []string{Default, PreferSHM, PreferTCP} }

// Wasm returns a stock policy's module. It decompresses a new copy each time, so
// keep the result if you need it often.
func Wasm(name string) ([]byte, error) {
	file, err := embedded.Open("embedded/" + strings.ToLower(strings.TrimSpace(name)) + ".wasm.gz")
	if err != nil {
		return nil, fmt.Errorf("no stock policy is named %q; there are %s", name, strings.Join(Names(), ", "))
	}
	defer file.Close()
	wasm, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("stock policy %s: %w", name, err)
	}
	return io.ReadAll(wasm)
}
