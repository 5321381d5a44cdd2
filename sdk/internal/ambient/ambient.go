// Package ambient holds what sdk.Log and sdk.Count write to. A wasm instance has
// it to itself. Natively the whole process shares it, and the harness reads it.
package ambient

import (
	"sync"

	"github.com/wasmlane/wasmlane/sdk/abi"
)

var (
	mu     sync.Mutex
	counts = map[string]uint64{}
	sink   func(line string)
)

// Print writes a line to standard error, or to where Redirect says.
func Print(line string) {
	mu.Lock()
	defer mu.Unlock()
	if sink != nil {
		sink(line)
		return
	}
	println(line) // Package os would make every guest larger.
}

// Redirect sends lines to f, or to standard error again if f is nil.
func Redirect(f func(line string)) {
	mu.Lock()
	defer mu.Unlock()
	sink = f
}

// Count adds n to a counter.
func Count(name string, n uint64) {
	mu.Lock()
	defer mu.Unlock()
	abi.AddCount(counts, name, n)
}

// TakeCounts returns what was counted since its last call.
func TakeCounts() []abi.Count {
	mu.Lock()
	defer mu.Unlock()
	var taken []abi.Count
	for name, n := range counts {
		taken = append(taken, abi.Count{Name: name, N: n})
	}
	clear(counts)
	return taken
}
