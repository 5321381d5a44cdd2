//go:build !wasm

package abi

import "encoding/binary"

func load32(s string) uint32 { return binary.LittleEndian.Uint32([]byte(s)) }
func load64(s string) uint64 { return binary.LittleEndian.Uint64([]byte(s)) }

func store32(b []byte, v uint32) { binary.LittleEndian.PutUint32(b, v) }
func store64(b []byte, v uint64) { binary.LittleEndian.PutUint64(b, v) }

func loadWords(words []uint64, s string) {
	for i := range words {
		words[i] = load64(s[8*i:][:8])
	}
}
