package plugins_test

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/wasmlane/wasmlane/sdk/abi"
)

// A rawGuest is a module written from docs/abi.md without the SDK. It compiles in
// microseconds, and can do what no Go guest would. The zero value fills the retry
// hook and always gives up.
type rawGuest struct {
	name    string
	version byte
	// hook and start are instructions, run before an answer and at start.
	hook, start []byte
	// startAs exports the start code. Without it, that is the start section.
	startAs string
	noHooks bool
	// imports names a module and a function in it.
	imports     []string
	pages       uint64
	table       uint64
	buffer      []byte
	wrongCall   bool
	hidesMemory bool
}

// Instructions for a rawGuest.
var (
	opTrap = []byte{0x00}
	opLoop = []byte{0x03, 0x40, 0x0c, 0x00, 0x0b}
	// opFork makes 2^63 calls without a loop, and opDive recurses without end.
	opFork = []byte{0x41, 63, 0x10, 3, 0x1a}
	opDive = []byte{0x41, 0x7f, 0x10, 3, 0x1a}
	// opTrapAt99 traps if the input's attempt, at offset 20 of the buffer, is 99.
	opTrapAt99 = []byte{0x41, 0x80, 0x08, 0x28, 2, 20, 0x41, 0xe3, 0x00, 0x46, 0x04, 0x40, 0x00, 0x0b}
	// opWild returns an address beyond memory.
	opWild = []byte{0x41, 0x7f, 0x0f}
)

func (g rawGuest) wasm() []byte {
	const i32, constant, end = 0x7f, 0x41, 0x0b
	// Version, buffer, call, fork and start are functions 0 to 4, after any import.
	var first byte
	var imports, tables [][]byte
	if g.imports != nil {
		first, imports = 1, [][]byte{slices.Concat(text(g.imports[0]), text(g.imports[1]), []byte{0, 3})}
	}
	if g.table > 0 {
		tables = [][]byte{binary.AppendUvarint([]byte{0x70, 0}, g.table)}
	}
	export := func(name string, function byte) []byte { return append(text(name), 0, first+function) }
	exports := [][]byte{export(abi.ExportVersion, 0), export(abi.ExportBuffer, 1), export(abi.ExportCall, 2)}
	if g.wrongCall {
		exports[2] = export(abi.ExportCall, 0)
	}
	if !g.hidesMemory {
		exports = append(exports, append(text(abi.ExportMemory), 2, 0))
	}
	start := []byte{8, 1, first + 4}
	if g.startAs != "" {
		start, exports = nil, append(exports, export(g.startAs, 4))
	}
	if g.buffer == nil {
		g.buffer = []byte{constant, 0x80, 0x08}
	}
	manifest := append([]byte{byte(8 + len(g.name)), 0, 0, 0, 1 << 2, 0, 0, 0, byte(len(g.name)), 0, 0, 0}, g.name...)
	if g.noHooks {
		manifest[4] = 0
	}
	giveUp := []byte{9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3}
	body := func(code ...[]byte) []byte {
		return sized(slices.Concat([]byte{0}, slices.Concat(code...), []byte{end}))
	}
	callSmaller := []byte{0x20, 0, constant, 1, 0x6b, 0x10, first + 3, 0x1a}
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		section(1, []byte{0x60, 0, 1, i32}, []byte{0x60, 1, i32, 1, i32}, []byte{0x60, 2, i32, i32, 1, i32}, []byte{0x60, 0, 0}),
		section(2, imports...),
		section(3, []byte{0}, []byte{1}, []byte{2}, []byte{1}, []byte{3}),
		section(4, tables...),
		section(5, binary.AppendUvarint([]byte{0}, cmp.Or(g.pages, 1))),
		section(7, exports...),
		start,
		section(10,
			body([]byte{constant, cmp.Or(g.version, 1)}),
			body(g.buffer),
			body([]byte{0x20, 0, 0x45, 0x04, 0x40, constant, 32, 0x0f, end}, g.hook, []byte{constant, 8}),
			body([]byte{0x20, 0, 0x04, 0x40}, callSmaller, callSmaller, []byte{end, constant, 0}),
			body(g.start)),
		section(11, append([]byte{0, constant, 8, end}, sized(giveUp)...), append([]byte{0, constant, 32, end}, sized(manifest)...)))
}

// padded makes a module large enough for the disk cache, with a hash that depends on salt.
func padded(wasm []byte, salt string) []byte {
	return slices.Concat(wasm, []byte{0}, sized(append(text(salt), make([]byte, 64<<10)...)))
}

func section(id byte, items ...[]byte) []byte {
	return append([]byte{id}, sized(append([]byte{byte(len(items))}, slices.Concat(items...)...))...)
}

func sized(b []byte) []byte { return append(binary.AppendUvarint(nil, uint64(len(b))), b...) }

func text(s string) []byte { return sized([]byte(s)) }
