package metering

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tetratelabs/wazero"
	"pgregory.net/rapid"
)

func withData(addresses []int, data func(i int) []byte) program {
	section := u32(len(addresses))
	for i, at := range addresses {
		section = appendSized(slices.Concat(section, ops(0), i32(at), ops(opEnd)), data(i))
	}
	return single(argument).with(11, section)
}

func TestJoinedDataFillsMemoryAlike(t *testing.T) {
	m := newMachine(t, wazero.NewRuntimeConfigInterpreter())
	memory := func(wasm []byte) []byte {
		module, err := m.InstantiateWithConfig(t.Context(), wasm, wazero.NewModuleConfig().WithName(""))
		if err != nil {
			return nil
		}
		defer module.Close(t.Context())
		all, _ := module.Memory().Read(0, module.Memory().Size())
		return slices.Clone(all)
	}
	rapid.Check(t, func(t *rapid.T) {
		addresses := rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 600), rapid.IntRange(1<<16-200, 1<<16+1)), 0, 8).Draw(t, "addresses")
		p := withData(addresses, func(i int) []byte { return bytes.Repeat([]byte{byte(i + 1)}, rapid.IntRange(0, 20).Draw(t, "length")) })
		if want, got := memory(p.wasm()), memory(rewrite(t, p)); !bytes.Equal(got, want) {
			t.Fatalf("the memories, of %d and %d bytes, differ", len(got), len(want))
		}
	})
}

func TestCloseSegmentsBecomeOne(t *testing.T) {
	sections, err := split(rewrite(t, withData([]int{40, 0, 20, 5000}, func(int) []byte { return []byte("data") })))
	if err != nil || sections[11][0] != 2 {
		t.Errorf("got the data section %x and %v, want two segments", sections[11], err)
	}
}

func TestAddressesPastThirtyTwoBitsAreLeftToTheCompiler(t *testing.T) {
	segment := slices.Concat([]byte{0, opI32Const}, bytes.Repeat([]byte{0xff}, 9), []byte{0, 0x0b, 1, 'x'})
	section := slices.Concat([]byte{2}, segment, segment)
	r := &reader{data: section}
	if got := new(module).dataSection(r); r.err != nil || !bytes.Equal(got, section) {
		t.Errorf("got the data section %x and %v, want it unchanged", got, r.err)
	}
}
