// Package metering rewrites a WebAssembly module so that it reports to its host
// as it runs. Compiled code cannot be interrupted, and wazero's own guards leave
// it at every call and loop, which costs several times a policy's real work.
//
// The module gains one import and a few globals, none of which its own code can
// name. Each function entry, loop header and bulk instruction burns fuel, about
// one unit for each byte of code that may run before the next. When a Slice is
// burnt, or calls nest past MaxDepth, the module calls
//
//	(import "wasmlane" "refuel" (func (param $fuel i32) (param $room i32) (result i32)))
//
// with what is left of each, so one of them is negative. The host returns the new
// fuel, or stops the guest.
//
// Three habits of Go's compiler that are slow under wazero are straightened out on
// the way: see dispatch.go, bulk.go and data.go.
//
// The input is untrusted. Rewrite refuses what it does not understand and what
// would overwhelm the compiler, and leaves type checking to the compiler.
package metering

import (
	"errors"
	"fmt"
)

// The import that a rewritten module has after all of its own.
const (
	ImportModule = "wasmlane"
	ImportName   = "refuel"
)

const (
	// Slice is the fuel that a module starts with: tens of microseconds of usual
	// code, and about ten milliseconds of nothing but cache misses.
	Slice = 1 << 18
	// MaxDepth is how deep calls may nest.
	MaxDepth = 1000
)

// The limits that docs/policies.md states. They may rise but never fall.
const (
	maxTypes     = 10_000
	maxValues    = 128 // parameters of a type, and its results
	maxImports   = 1000
	maxExports   = 10_000
	maxFunctions = 50_000
	maxGlobals   = 1000
	maxTable     = 1 << 20
	maxSegments  = 200_000
	maxLocals    = 10_000
	maxBody      = 256 << 10
	// The compiler's time and memory grow with the square of a function's branches,
	// and with its variables times its branches and calls. A Go guest with net/http,
	// of 11 MiB, uses under a third of each of these three.
	maxBranches       = 10_000
	maxFunctionEffort = 1 << 20
	maxModuleEffort   = 48 << 20
)

// Every error of Rewrite matches one of these.
var (
	ErrCutShort    = errors.New("it is cut short")
	ErrDamaged     = errors.New("it is damaged")
	ErrUnsupported = errors.New("it does not compile")
	ErrTooComplex  = errors.New("it is too much to compile")
)

// Header begins every module.
const Header = "\x00asm\x01\x00\x00\x00"

// Rewrite returns the self-metering form of wasm, without custom sections.
func Rewrite(wasm []byte) ([]byte, error) {
	sections, err := split(wasm)
	if err != nil {
		return nil, err
	}
	var m module
	out := append(make([]byte, 0, len(wasm)+len(wasm)/8), Header...)
	for _, s := range sectionOrder {
		body, present := sections[s.id]
		if !present && !s.extended {
			continue
		}
		if !present {
			body = []byte{0} // No items.
		}
		r := &reader{data: body}
		body = s.rewrite(&m, r)
		if r.more() {
			r.fail(ErrDamaged, "bytes follow the last item")
		}
		if r.err != nil {
			return nil, fmt.Errorf("%w, in its %s section", r.err, s.name)
		}
		out = appendSized(append(out, s.id), body)
	}
	return out, nil
}

// split returns the bodies of the sections, but for the custom ones.
func split(wasm []byte) (map[byte][]byte, error) {
	r := &reader{data: wasm}
	if string(r.bytes(uint32(len(Header)))) != Header && r.err == nil {
		return nil, fmt.Errorf("%w: it has no header", ErrDamaged)
	}
	sections, expected := map[byte][]byte{}, sectionOrder
	for r.more() {
		id, body := r.byte(), r.sized()
		if id == sectionCustom || r.err != nil {
			continue
		}
		for len(expected) > 0 && expected[0].id != id {
			expected = expected[1:]
		}
		if len(expected) == 0 {
			return nil, fmt.Errorf("%w: section %d is unknown or out of place", ErrDamaged, id)
		}
		sections[id], expected = body, expected[1:]
	}
	if r.err != nil || len(wasm) == len(Header) {
		return nil, fmt.Errorf("%w after %d bytes", ErrCutShort, len(wasm))
	}
	return sections, nil
}
