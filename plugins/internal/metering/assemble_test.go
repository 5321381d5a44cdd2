package metering

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

const opI32Mul = 0x6c

// A program is a module with a page of memory, one global, and functions of the
// types below. The first, of type 0, is exported as "run" and is in the table.
type program struct {
	functions []body
	// sections replaces those with the same numbers.
	sections map[byte][]byte
}

// Type 0 is (i32) -> i32, and twoResults is (i32) -> (i32, i32).
const twoResults = 1

type body struct {
	signature byte
	locals    uint32
	code      []byte
}

func single(code ...[]byte) program {
	return program{functions: []body{{locals: 2, code: slices.Concat(code...)}}}
}

func (p program) with(id byte, section ...[]byte) program {
	p.sections = map[byte][]byte{id: slices.Concat(section...)}
	return p
}

func (p program) wasm() []byte {
	signatures, bodies := u32(len(p.functions)), u32(len(p.functions))
	for _, f := range p.functions {
		signatures = append(signatures, f.signature)
		bodies = appendSized(bodies, slices.Concat([]byte{1}, u32(int(f.locals)), []byte{typeI32}, f.code, []byte{opEnd}))
	}
	sections := map[byte][]byte{
		1:  {2, typeFunc, 1, typeI32, 1, typeI32, typeFunc, 1, typeI32, 2, typeI32, typeI32},
		3:  signatures,
		4:  {1, typeFuncref, 0, 1},
		5:  {1, 0, 1},
		6:  {1, typeI32, 1, opI32Const, 0, opEnd},
		7:  []byte("\x02\x03run\x00\x00\x06memory\x02\x00"),
		9:  {1, 0, opI32Const, 0, opEnd, 1, 0},
		10: bodies,
	}
	wasm := []byte(Header)
	for _, s := range sectionOrder {
		section, ok := p.sections[s.id]
		if !ok {
			section, ok = sections[s.id]
		}
		if ok {
			wasm = appendSized(append(wasm, s.id), section)
		}
	}
	return wasm
}

func ops(code ...byte) []byte { return code }
func u32(n int) []byte        { return appendU32(nil, uint32(n)) }
func i32(n int) []byte        { return appendSigned(ops(opI32Const), n) }

var (
	errNoFuel = errors.New("out of fuel")
	errNoRoom = errors.New("out of room")
)

// A machine runs modules, and stops a metered one after eight slices.
type machine struct {
	wazero.Runtime
	burnt int
}

func newMachine(t testing.TB, config wazero.RuntimeConfig) *machine {
	config = config.WithCoreFeatures(api.CoreFeaturesV2 &^ api.CoreFeatureReferenceTypes).WithMemoryLimitPages(16)
	m := &machine{Runtime: wazero.NewRuntimeWithConfig(t.Context(), config)}
	t.Cleanup(func() { _ = m.Close(context.Background()) })
	refuel := func(fuel, room int32) int32 {
		m.burnt += Slice - int(fuel)
		if room < 0 {
			panic(errNoRoom)
		}
		if m.burnt > 8*Slice {
			panic(errNoFuel)
		}
		return Slice
	}
	if _, err := m.NewHostModuleBuilder(ImportModule).NewFunctionBuilder().WithFunc(refuel).Export(ImportName).Instantiate(t.Context()); err != nil {
		t.Fatal(err)
	}
	return m
}

// An outcome is all that a run leaves behind.
type outcome struct {
	results []uint64
	memory  []byte
}

// run starts wasm with a pattern in its memory, and calls "run" a number of times.
func (m *machine) run(wasm []byte, argument uint64, times int) (o outcome, err error) {
	ctx := context.Background()
	m.burnt = 0
	module, err := m.InstantiateWithConfig(ctx, wasm, wazero.NewModuleConfig().WithName("").WithStartFunctions())
	if err != nil {
		return o, err
	}
	defer module.Close(ctx)
	run := module.ExportedFunction("run")
	if run == nil {
		return o, errors.New("nothing to run")
	}
	if memory := module.ExportedMemory("memory"); memory != nil {
		o.memory, _ = memory.Read(0, memory.Size())
		for i := range o.memory {
			o.memory[i] = byte(i%251 + 1)
		}
	}
	for i := 0; i < times && err == nil; i++ {
		o.results, err = run.Call(ctx, argument)
	}
	o.memory = slices.Clone(o.memory)
	return o, err
}

func rewrite(t interface{ Fatal(...any) }, p program) []byte {
	metered, err := Rewrite(p.wasm())
	if err != nil {
		t.Fatal(err)
	}
	return metered
}
