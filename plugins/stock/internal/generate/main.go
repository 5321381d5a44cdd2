// Command generate builds embedded/stock.wasm.gz, the module that holds every stock policy.
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/wasmlane/wasmlane/plugins/gotool"
	"github.com/wasmlane/wasmlane/plugins/stock/internal/bundle"
)

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	wasm, err := gotool.Build(context.Background(), "internal/bundle/wasm")
	if err != nil {
		return err
	}
	if n := bytes.Count(wasm, []byte(bundle.Slot)); n != 1 {
		return fmt.Errorf("the module holds the slot for a policy's name %d times, and must hold it once", n)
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
	return os.WriteFile("embedded/stock.wasm.gz", packed.Bytes(), 0o644)
}
