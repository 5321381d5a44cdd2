package sandbox

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/wasmlane/wasmlane/sdk/abi"
)

// checkExports checks what a guest of any ABI version has. The rest is looked up
// once the version is known.
func (m *Module) checkExports() error {
	exports := m.code.ExportedFunctions()
	if exports["_start"] != nil {
		return errors.New("it is built as a command, which exits when main returns; build it with -buildmode=c-shared")
	}
	if err := checkFunction(exports, abi.ExportVersion, 0); err != nil {
		return fmt.Errorf("%w; import package sdk and call sdk.Register from init, or follow docs/abi.md", err)
	}
	if m.code.ExportedMemories()[abi.ExportMemory] == nil {
		return fmt.Errorf("it does not export its memory; export it as %q", abi.ExportMemory)
	}
	return nil
}

// checkFunction requires an export that takes params values of type i32 and returns one.
func checkFunction(exports map[string]api.FunctionDefinition, name string, params int) error {
	def, i32 := exports[name], []api.ValueType{api.ValueTypeI32}
	if def == nil {
		return fmt.Errorf("it does not export %s", name)
	}
	if !slices.Equal(def.ParamTypes(), slices.Repeat(i32, params)) || !slices.Equal(def.ResultTypes(), i32) {
		return fmt.Errorf("its %s must take %d i32 parameters and return one i32", name, params)
	}
	return nil
}

func (m *Module) checkImports() error {
	const wasi = wasi_snapshot_preview1.ModuleName
	offered := m.runtime.Module(wasi).ExportedFunctionDefinitions()
	imports := m.code.ImportedFunctions()
	for _, def := range imports[:len(imports)-1] { // The last is the meter's.
		if module, name, _ := def.Import(); module != wasi || offered[name] == nil {
			return fmt.Errorf("it imports %.64q from %.64q, but this host offers only %s; %s", name, module, wasi, cureBuild)
		}
	}
	return nil
}
