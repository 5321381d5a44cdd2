package metering

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"pgregory.net/rapid"
)

var (
	argument = ops(opLocalGet, 0)
	smaller  = ops(opLocalGet, 0, opI32Const, 1, opI32Sub)
)

func forever(code ...[]byte) []byte {
	return slices.Concat(ops(opLoop, typeNone), slices.Concat(code...), ops(opBr, 0, opEnd), argument)
}

func unlessZero(code ...[]byte) []byte {
	return slices.Concat(argument, ops(opIf, typeNone), slices.Concat(code...), ops(opEnd))
}

// dispatching is a function as Go compiles one. Case i mixes i into the result,
// and then jumps to case jumps[i], or falls through if that is negative.
func dispatching(table, jumps []int) program {
	n := len(jumps)
	code := slices.Concat(ops(opLoop, typeNone), bytes.Repeat(ops(opBlock, typeNone), n), argument, ops(opBrTable), u32(len(table)-1))
	for _, label := range table {
		code = append(code, byte(label))
	}
	for i, next := range jumps {
		code = append(code, opEnd, opLocalGet, 1, opI32Const, 31, opI32Mul, opI32Const, byte(i+1), opI32Add, opLocalSet, 1)
		// It returns after 20 cases, and jumps from within blocks that the table does not know.
		code = append(code, opLocalGet, 2, opI32Const, 1, opI32Add, opLocalTee, 2, opI32Const, 20, opI32Sub, opI32Eqz, opIf, typeNone, opLocalGet, 1, opReturn, opEnd)
		if next >= 0 {
			code = append(code, opBlock, typeNone, opBlock, typeNone, opI32Const, byte(next), opLocalSet, 0, opBr, byte(n-i+1), opEnd, opEnd)
		}
	}
	return single(code, ops(opEnd, opLocalGet, 1))
}

var runaways = map[string]program{
	"loop":           single(forever()),
	"br_if":          single(ops(opLoop, typeNone), argument, ops(opBrIf, 0, opEnd), argument),
	"br_table":       single(ops(opLoop, typeNone), argument, ops(opBrTable, 1, 0, 0, opEnd), argument),
	"later loop":     single(unlessZero(), forever()),
	"dispatch":       single(ops(opLoop, typeNone, opBlock, typeNone), argument, ops(opBrTable, 1, 0, 0, opEnd, opI32Const, 0, opLocalSet, 0, opBr, 0, opEnd), argument),
	"calls":          single(unlessZero(smaller, ops(opCall, 0, opDrop), smaller, ops(opCall, 0, opDrop)), argument),
	"indirect calls": single(unlessZero(bytes.Repeat(append(smaller, opI32Const, 0, opCallIndirect, 0, 0, opDrop), 2)), argument),
	"straight fills": single(bytes.Repeat(slices.Concat(i32(0), i32(1), i32(1<<16), ops(opMisc, miscMemoryFill, 0)), 300), argument),
	"long function": {functions: []body{
		{code: append(bytes.Repeat(ops(opLocalGet, 0, opCall, 1, opDrop), 100), argument...)},
		{code: append(bytes.Repeat(ops(opNop), 30_000), argument...)},
	}},
}

func TestEveryRunawayReports(t *testing.T) {
	m := newMachine(t, wazero.NewRuntimeConfig())
	for name, p := range runaways {
		if _, err := m.run(rewrite(t, p), 60, 1); !errors.Is(err, errNoFuel) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDepthIsExactAndGivenBack(t *testing.T) {
	m := newMachine(t, wazero.NewRuntimeConfig())
	for name, exit := range map[string][]byte{"end": nil, "return": {opReturn}, "br": {opBr, 0}, "br_table": {opI32Const, 0, opBrTable, 0, 0}} {
		wasm := rewrite(t, single(unlessZero(smaller, ops(opCall, 0, opDrop)), argument, exit))
		if _, err := m.run(wasm, MaxDepth-1, 3); err != nil {
			t.Errorf("%s, at the limit: %v", name, err)
		}
		if _, err := m.run(wasm, MaxDepth, 1); !errors.Is(err, errNoRoom) {
			t.Errorf("%s, past the limit: %v", name, err)
		}
	}
}

func TestMeaningIsKept(t *testing.T) {
	m := newMachine(t, wazero.NewRuntimeConfig())
	same := func(t *rapid.T, p program, argument int) {
		want, wantErr := m.run(p.wasm(), uint64(argument), 1)
		got, err := m.run(rewrite(t, p), uint64(argument), 1)
		if wantErr != nil && !strings.Contains(wantErr.Error(), "out of bounds") {
			t.Fatal(wantErr)
		}
		if (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, %v; want %v, %v; same memory: %v", got.results, err, want.results, wantErr, bytes.Equal(got.memory, want.memory))
		}
	}
	t.Run("jumps", rapid.MakeCheck(func(t *rapid.T) {
		jumps := rapid.SliceOfN(rapid.IntRange(-1, 7), 1, 6).Draw(t, "jumps")
		table := rapid.SliceOfN(rapid.IntRange(0, len(jumps)-1), 1, 8).Draw(t, "table")
		same(t, dispatching(table, jumps), rapid.IntRange(0, 8).Draw(t, "start"))
	}))
	t.Run("bulk", rapid.MakeCheck(func(t *rapid.T) {
		address := rapid.OneOf(rapid.IntRange(0, 150), rapid.IntRange(1<<16-150, 1<<16))
		to, from, length := address.Draw(t, "to"), address.Draw(t, "from"), i32(rapid.IntRange(0, 300).Draw(t, "length"))
		same(t, single(i32(to), i32(from), length, ops(opMisc, miscMemoryCopy, 0, 0), argument), 0)
		same(t, single(i32(to), i32(from%2), length, ops(opMisc, miscMemoryFill, 0), argument), 0)
	}))
	t.Run("two results", rapid.MakeCheck(func(t *rapid.T) {
		same(t, program{functions: []body{
			{code: ops(opLocalGet, 0, opCall, 1, opI32Sub)},
			{signature: twoResults, code: slices.Concat(unlessZero(i32(9), argument, ops(opReturn)), i32(1), i32(5))},
		}}, rapid.IntRange(0, 3).Draw(t, "argument"))
	}))
}

func TestRefusals(t *testing.T) {
	good, many := single(argument), func(n int) []byte { return append(u32(n), make([]byte, n)...) }
	blocks := func(n int) []byte { return append(bytes.Repeat(ops(opBlock, typeNone, opEnd), n), argument...) }
	for name, c := range map[string]struct {
		program
		kind  error
		words string
	}{
		"sets the fuel":     {single(argument, ops(opGlobalSet, 1), argument), ErrUnsupported, "no global 1"},
		"exports the fuel":  {good.with(7, ops(1, 1, 'g', kindGlobal, 1)), ErrUnsupported, "no global 1"},
		"imports a global":  {good.with(2, ops(1, 1, 'a', 1, 'b', kindGlobal, typeI32, 1)), ErrUnsupported, "only functions"},
		"keeps its depth":   {single(argument, ops(opBr, 1)), ErrUnsupported, "no label 1"},
		"ends early":        {single(argument, ops(opEnd), forever()), ErrUnsupported, "follows the function's end"},
		"hides in a vector": {single(ops(opVector, 0x8c, 0), make([]byte, 16)), ErrUnsupported, "in place of"},
		"tail call":         {single(argument, ops(0x12, 0)), ErrUnsupported, "0x12 is not supported"},
		"grows its table":   {single(ops(opMisc, 15, 0)), ErrUnsupported, "not supported"},
		"wild data":         {good.with(11, ops(1, 1), u32(1<<31-1)), ErrDamaged, "data section"},
		"wild elements":     {good.with(9, ops(1, 1, 0), u32(1<<31-1)), ErrDamaged, "cannot fit"},
		"wild name":         {good.with(7, ops(1), u32(1<<31-1)), ErrDamaged, "export section"},
		"locals":            {program{functions: []body{{locals: 1<<32 - 1}}}, ErrTooComplex, "locals"},
		"functions":         {good.with(3, many(maxFunctions+1)), ErrTooComplex, "50001 functions"},
		"parameters":        {good.with(1, ops(1, typeFunc), many(maxValues+1)), ErrTooComplex, "parameters"},
		"globals":           {good.with(6, many(maxGlobals+1)), ErrTooComplex, "globals"},
		"tables":            {good.with(4, many(2)), ErrTooComplex, "2 tables"},
		"table":             {good.with(4, ops(1, typeFuncref, 0), u32(maxTable+1)), ErrTooComplex, "table entries"},
		"long function":     {single(make([]byte, maxBody)), ErrTooComplex, "bytes of code"},
		"branches":          {single(blocks(maxBranches)), ErrTooComplex, "branches"},
		"locals in blocks":  {program{functions: []body{{locals: 5000, code: blocks(5000)}}}, ErrTooComplex, "variables times"},
		"many such":         {program{functions: slices.Repeat([]body{{locals: 1000, code: blocks(500)}}, 200)}, ErrTooComplex, "in all"},
	} {
		if _, err := Rewrite(c.wasm()); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%s: got %v, want %q and %q", name, err, c.kind, c.words)
		}
	}
}

// FuzzRewrite holds that whatever is accepted stops by itself or by the meter.
func FuzzRewrite(f *testing.F) {
	for _, p := range runaways {
		if wasm := p.wasm(); len(wasm) < 1000 {
			f.Add(wasm)
		}
	}
	f.Add(dispatching([]int{0, 1, 2}, []int{2, 0, 1}).wasm())
	f.Add(single(i32(0), i32(8), i32(40), ops(opMisc, miscMemoryCopy, 0, 0), argument).with(11, ops(1, 0), i32(0), ops(opEnd, 1, 7)).wasm())
	f.Fuzz(func(t *testing.T, wasm []byte) {
		metered, err := Rewrite(wasm)
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("not one line: %q", err)
			}
			return
		}
		if _, err := Rewrite(wasm[:len(wasm)-1]); !errors.Is(err, ErrCutShort) {
			t.Fatalf("without its last byte: %v", err)
		}
		m := newMachine(t, wazero.NewRuntimeConfig())
		got, err := m.run(metered, 5, 1)
		if err != nil {
			return
		}
		// It ended under the meter, so the original ends too, unless it is invalid
		// in a part that the rewriting drops or replaces.
		if want, err := m.run(wasm, 5, 1); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v; same memory: %v", got.results, want.results, bytes.Equal(got.memory, want.memory))
		}
	})
}
