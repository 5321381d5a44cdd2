package sandbox

import (
	"errors"
	"fmt"
	"strings"

	"github.com/wasmlane/wasmlane/plugins/internal/metering"
)

const (
	cureBuild = "build it with GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared, or follow docs/abi.md"
	cureWrite = "write it again in full, best to another name that you then rename"
)

// CheckSize refuses a module that is too large to be worth reading.
func CheckSize(size int64) error {
	if size > MaxModule {
		return fmt.Errorf("it has %d bytes and the limit is %d MiB; strip it (-ldflags=-s) or import less", size, MaxModule>>20)
	}
	return nil
}

// prepare returns the module as it is compiled. It names the common accidents
// better than a compiler would.
func prepare(wasm []byte) ([]byte, error) {
	if len(wasm) == 0 {
		return nil, errors.New("it is empty; " + cureWrite)
	}
	if start := string(wasm[:min(len(wasm), len(metering.Header))]); !strings.HasPrefix(metering.Header, start) {
		return nil, fmt.Errorf("it is not a WebAssembly module, as it starts with %q; %s", start, cureBuild)
	}
	metered, err := metering.Rewrite(wasm)
	switch {
	case err == nil:
		return metered, nil
	case errors.Is(err, metering.ErrTooComplex):
		return nil, fmt.Errorf("%w; split long functions, or import less", err)
	case errors.Is(err, metering.ErrUnsupported):
		return nil, fmt.Errorf("%w; %s", err, cureBuild)
	}
	return nil, fmt.Errorf("%w; %s", err, cureWrite)
}
