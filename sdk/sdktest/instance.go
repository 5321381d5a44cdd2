package sdktest

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/caller"
	"github.com/wasmlane/wasmlane/sdk/internal/ambient"
)

// An instance is a policy that runs, natively or as wasm.
type instance struct {
	guest caller.Guest
	close func()
}

// nativeCall admits one native hook at a time, as a host does.
var nativeCall sync.Mutex

func nativeInstance(p sdk.Policy, printLine func(string)) instance {
	ambient.TakeCounts() // They are some other instance's.
	return instance{close: func() {}, guest: func(hook abi.Hook, input []byte) ([]byte, error) {
		nativeCall.Lock()
		defer nativeCall.Unlock()
		ambient.Redirect(func(text string) {
			for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' }) {
				printLine(line)
			}
		})
		defer ambient.Redirect(nil)
		return p.Answer(hook, input, nil)
	}}
}

func wasmInstance(socket string, printLine func(string)) (instance, error) {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return instance{}, fmt.Errorf("%s names no running host: %w", caller.TestHostEnv, err)
	}
	calls, results := gob.NewEncoder(conn), gob.NewDecoder(conn)
	return instance{close: func() { _ = conn.Close() }, guest: func(hook abi.Hook, input []byte) ([]byte, error) {
		var result caller.RemoteResult
		if err := calls.Encode(caller.RemoteCall{Hook: hook, Input: input}); err != nil {
			return nil, err
		}
		if err := results.Decode(&result); err != nil {
			return nil, err
		}
		for _, line := range result.Lines {
			printLine(line)
		}
		if result.Failure != "" {
			return nil, errors.New(result.Failure)
		}
		return result.Answer, nil
	}}, nil
}
