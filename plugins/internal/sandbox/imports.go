package sandbox

import (
	"context"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/wasmlane/wasmlane/plugins/internal/metering"
)

// offerImports gives a runtime WASI, under guard, and the meter's own function.
func offerImports(ctx context.Context, runtime wazero.Runtime) error {
	guarded := experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(guard))
	if _, err := wasi_snapshot_preview1.Instantiate(guarded, runtime); err != nil {
		return err
	}
	const i32 = api.ValueTypeI32
	_, err := runtime.NewHostModuleBuilder(metering.ImportModule).NewFunctionBuilder().
		WithGoFunction(api.GoFunc(refuel), []api.ValueType{i32, i32}, []api.ValueType{i32}).
		Export(metering.ImportName).Instantiate(ctx)
	return err
}

// guard runs before a WASI function, which burns no fuel however long it works.
// It keeps each call short, and charges its time.
func guard(def api.FunctionDefinition) experimental.FunctionListener {
	var lengths []int
	for i, name := range def.ParamNames() {
		// A result's parameter is the address to which it is written.
		if name == "nsubscriptions" || strings.HasSuffix(name, "_len") && !strings.HasPrefix(name, "result.") {
			lengths = append(lengths, i)
		}
	}
	return experimental.FunctionListenerFunc(func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, params []uint64, _ experimental.StackIterator) {
		for _, i := range lengths {
			if api.DecodeU32(params[i]) > maxRequest {
				panic(errRequest)
			}
		}
		meterOf(ctx).spend(1)
	})
}
