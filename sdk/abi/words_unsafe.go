//go:build wasm

package abi

import "unsafe"

// Go compiles the portable forms to one access a byte for WebAssembly, which is
// little-endian and needs no alignment. Callers have checked the bounds, as the
// tests show with the portable forms, which check them again.

func address(b []byte, at int) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), at)
}

func load32(b []byte, at int) uint32 { return *(*uint32)(address(b, at)) }
func load64(b []byte, at int) uint64 { return *(*uint64)(address(b, at)) }

func loadWords(words []uint64, b []byte, at int) {
	copy(words, unsafe.Slice((*uint64)(address(b, at)), len(words)))
}

func store32(b []byte, at int, v uint32) { *(*uint32)(address(b, at)) = v }

func append32(b []byte, v uint32) []byte {
	b = append(b, 0, 0, 0, 0)
	store32(b, len(b)-4, v)
	return b
}

func append64(b []byte, v uint64) []byte {
	b = append(b, 0, 0, 0, 0, 0, 0, 0, 0)
	*(*uint64)(address(b, len(b)-8)) = v
	return b
}
