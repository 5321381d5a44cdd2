//go:build !wasm

package abi

import "encoding/binary"

func load32(b []byte) uint32 { return binary.LittleEndian.Uint32(b) }
func load64(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

func store32(b []byte, v uint32) { binary.LittleEndian.PutUint32(b, v) }
func store64(b []byte, v uint64) { binary.LittleEndian.PutUint64(b, v) }

func loadWords(words []uint64, b []byte) {
	for i := range words {
		words[i] = load64(b[8*i:])
	}
}
