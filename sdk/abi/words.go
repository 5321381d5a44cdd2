//go:build !wasm

package abi

import "encoding/binary"

func load32(b []byte, at int) uint32 { return binary.LittleEndian.Uint32(b[at:]) }
func load64(b []byte, at int) uint64 { return binary.LittleEndian.Uint64(b[at:]) }

func loadWords(words []uint64, b []byte, at int) {
	for i := range words {
		words[i] = load64(b, at+8*i)
	}
}

func store32(b []byte, at int, v uint32) { binary.LittleEndian.PutUint32(b[at:], v) }

func append32(b []byte, v uint32) []byte { return binary.LittleEndian.AppendUint32(b, v) }
func append64(b []byte, v uint64) []byte { return binary.LittleEndian.AppendUint64(b, v) }
