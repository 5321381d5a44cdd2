// Package stock embeds the stock policies as wasm, so that an installed program
// needs no checkout. Their sources are the packages beneath this one. Run
// go generate after changing them or package sdk.
package stock

import (
	"bytes"
	"compress/gzip"
	"embed"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/wasmlane/wasmlane/plugins/stock/internal/bundle"
)

//go:generate go run ./internal/generate

// The names of the stock policies. docs/stock-policies.md describes them.
const (
	Default          = "default"
	PreferSHM        = "prefer-shm"
	PreferTCP        = "prefer-tcp"
	LowestLatency    = "lowest-latency"
	HighestBandwidth = "highest-bandwidth"
	Adaptive         = "adaptive"
	Pinned           = "pinned"
	RetryBreaker     = "retry-breaker"
)

//go:embed embedded/*.wasm.gz
var embedded embed.FS

// Names lists the stock policies.
func Names() []string {
	return []string{Default, PreferSHM, PreferTCP, LowestLatency, HighestBandwidth, Adaptive, Pinned, RetryBreaker}
}

// Wasm returns a stock policy's module. It decompresses a new copy each time, so
// keep the result if you need it often.
func Wasm(name string) ([]byte, error) {
	plain := strings.ToLower(strings.TrimSpace(name))
	if !slices.Contains(Names(), plain) {
		return nil, fmt.Errorf("no stock policy is named %q; there are %s", name, strings.Join(Names(), ", "))
	}
	wasm, err := unpack()
	if err != nil {
		return nil, fmt.Errorf("stock policy %s: %w", plain, err)
	}
	copy(wasm[bytes.Index(wasm, []byte(bundle.Slot)):], fmt.Sprintf("%-*s", len(bundle.Slot), plain))
	return wasm, nil
}

func unpack() ([]byte, error) {
	file, err := embedded.Open("embedded/stock.wasm.gz")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	wasm, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(wasm)
}
