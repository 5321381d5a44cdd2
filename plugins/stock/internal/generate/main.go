// Command generate builds embedded/NAME.wasm.gz from the policy in DIR, for each
// argument NAME=DIR.
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/wasmlane/wasmlane/plugins/gobuild"
)

func main() {
	for _, arg := range os.Args[1:] {
		name, dir, _ := strings.Cut(arg, "=")
		if err := generate(name, dir); err != nil {
			log.Fatal(err)
		}
	}
}

func generate(name, dir string) error {
	wasm, err := gobuild.Policy(context.Background(), dir)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return err
	}
	_, err = w.Write(wasm)
	if err := errors.Join(err, w.Close()); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join("embedded", name+".wasm.gz"), packed.Bytes(), 0o644)
}
