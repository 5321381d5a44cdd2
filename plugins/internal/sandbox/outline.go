package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	cureBuild = "build it with GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared, or follow docs/abi.md"
	cureWrite = "write it again in full, best to another name that you then rename"

	wasmHeader = "\x00asm\x01\x00\x00\x00"

	sectionCustom    = 0
	sectionTable     = 4
	sectionStart     = 8
	sectionDataCount = 12
)

// CheckSize refuses a module that is too large to be worth reading.
func CheckSize(size int64) error {
	if size > MaxModule {
		return fmt.Errorf("it has %d bytes and the limit is %d MiB; strip it (-ldflags=-s) or import less", size, MaxModule>>20)
	}
	return nil
}

// checkOutline walks the module's sections. It names the common accidents better
// than a compiler would, and stops the counts for which wazero would allocate
// before it looks at the bytes.
func checkOutline(wasm []byte) error {
	errCutShort := fmt.Errorf("it is cut short after %d bytes; %s", len(wasm), cureWrite)
	rest, isWasm := bytes.CutPrefix(wasm, []byte(wasmHeader))
	switch {
	case len(wasm) == 0:
		return errors.New("it is empty; " + cureWrite)
	case bytes.HasPrefix([]byte(wasmHeader), wasm):
		return errCutShort
	case !isWasm:
		return fmt.Errorf("it is not a WebAssembly module, as it starts with %q; %s", wasm[:min(len(wasm), 8)], cureBuild)
	}
	for len(rest) > 0 {
		id := rest[0]
		size, n := binary.Uvarint(rest[1:])
		if n <= 0 || size > uint64(len(rest)-1-n) {
			return errCutShort
		}
		rest = rest[1+n:]
		if err := checkSection(id, rest[:size]); err != nil {
			return err
		}
		rest = rest[size:]
	}
	return nil
}

func checkSection(id byte, body []byte) error {
	if id == sectionCustom || id == sectionStart || id == sectionDataCount {
		return nil // All the others begin with a count.
	}
	count, n := binary.Uvarint(body)
	if n <= 0 || count > uint64(len(body)) {
		return fmt.Errorf("its section %d is damaged; %s", id, cureWrite)
	}
	// A table is an element type, a flag and the initial size.
	if table := body[n:]; id == sectionTable && len(table) > 2 {
		if size, _ := binary.Uvarint(table[2:]); size > maxTable {
			return fmt.Errorf("its table has %d entries; keep it within %d", size, maxTable)
		}
	}
	return nil
}
