//go:build wasip1

package sdk

import (
	"unsafe"

	"github.com/wasmlane/wasmlane/sdk/abi"
)

// The host holds addresses into these between calls. Being globals keeps them
// alive, and Go's heap does not move.
var inputBuffer, answerBuffer []byte

//go:wasmexport wasmlane_abi_version
func exportVersion() uint32 { return abi.Version }

//go:wasmexport wasmlane_buffer
func exportBuffer(size uint32) unsafe.Pointer {
	inputBuffer = make([]byte, size)
	return unsafe.Pointer(unsafe.SliceData(inputBuffer))
}

//go:wasmexport wasmlane_call
func exportCall(hook, size uint32) unsafe.Pointer {
	var err error
	answerBuffer, err = registered.Answer(abi.Hook(hook), inputBuffer[:size], answerBuffer[:0])
	if err != nil {
		panic(err)
	}
	return unsafe.Pointer(unsafe.SliceData(answerBuffer))
}
