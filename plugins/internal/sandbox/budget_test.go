package sandbox

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins/internal/metering"
	"github.com/wasmlane/wasmlane/sdk/abi"
)

// repeating returns a guest with all the memory that it may have, whose hook runs
// code for ever. It imports one WASI function with that many parameters.
func repeating(function string, params int, code ...[]byte) []byte {
	const i32 = 0x7f
	sized := func(parts ...[]byte) []byte { b := slices.Concat(parts...); return append([]byte{byte(len(b))}, b...) }
	section := func(id byte, items ...[]byte) []byte {
		return append([]byte{id}, sized([]byte{byte(len(items))}, slices.Concat(items...))...)
	}
	signature := func(params int) []byte {
		return slices.Concat([]byte{0x60}, sized(slices.Repeat([]byte{i32}, params)), []byte{1, i32})
	}
	export := func(name string, kind, index byte) []byte { return append(sized([]byte(name)), kind, index) }
	returnOne := sized([]byte{0, 0x41, 1, 0x0b})
	return slices.Concat([]byte(metering.Header),
		section(1, signature(0), signature(1), signature(2), signature(params)),
		section(2, slices.Concat(sized([]byte("wasi_snapshot_preview1")), sized([]byte(function)), []byte{0, 3})),
		section(3, []byte{0}, []byte{1}, []byte{2}),
		section(5, []byte{0, 0x80, 0x08}),
		section(7, export(abi.ExportMemory, 2, 0), export(abi.ExportVersion, 0, 1), export(abi.ExportBuffer, 0, 2), export(abi.ExportCall, 0, 3)),
		section(10, returnOne, returnOne, sized([]byte{0, 0x03, 0x40}, slices.Concat(code...), []byte{0x0c, 0, 0x0b, 0, 0x0b})))
}

func constants(values ...int) (code []byte) {
	for _, v := range values {
		code = append(code, 0x41, byte(v)|0x80, byte(v>>7)|0x80, byte(v>>14)|0x80, byte(v>>21))
	}
	return code
}

// These loops are a few bytes long, so their fuel alone would last for minutes.
func TestWorkOutsideTheCodeIsBounded(t *testing.T) {
	call, fill := []byte{0x10, 0, 0x1a}, []byte{0xfc, 11, 0}
	for name, c := range map[string]struct {
		wasm []byte
		want error
	}{
		"fills":           {repeating("sched_yield", 0, constants(0, 1, maxMemory), fill), errTime},
		"random":          {repeating("random_get", 2, constants(0, maxRequest), call), errTime},
		"writes":          {repeating("fd_write", 4, constants(1, 0, maxRequest, maxMemory-4), call), errTime},
		"polls":           {repeating("poll_oneoff", 4, constants(0, 32<<20, maxRequest, maxMemory-4), call), errTime},
		"too much noise":  {repeating("random_get", 2, constants(0, maxRequest+1), call), errRequest},
		"too many parts":  {repeating("fd_write", 4, constants(1, 0, maxRequest+1, 0), call), errRequest},
		"too many polls":  {repeating("poll_oneoff", 4, constants(0, 0, maxRequest+1, 0), call), errRequest},
		"too long a path": {repeating("path_create_directory", 3, constants(3, 0, maxRequest+1), call), errRequest},
	} {
		t.Run(name, func(t *testing.T) {
			module, err := Compile(t.Context(), c.wasm, "")
			if err != nil {
				t.Fatal(err)
			}
			defer module.Close()
			instance, err := module.Start(func(string) {})
			if err != nil {
				t.Fatal(err)
			}
			defer instance.Close()
			began := time.Now()
			_, err = instance.Call(abi.Select, []byte{0})
			if took := time.Since(began); !errors.Is(err, c.want) || took > 40*HookTime {
				t.Errorf("after %v: %v; want %v", took, err, c.want)
			}
		})
	}
}

func TestCompilingHasADeadline(t *testing.T) {
	if _, err := compileWithin(t.Context(), 0, repeating("sched_yield", 0), ""); !errors.Is(err, ErrBudget) {
		t.Errorf("got %v", err)
	}
}

func TestAPauseCostsOneSliceAtMost(t *testing.T) {
	for _, c := range []struct{ passed, worked, want time.Duration }{
		{time.Hour, 0, sliceTime},
		{time.Hour, -time.Second, sliceTime},
		{time.Hour, time.Second, sliceTime},
		{time.Hour, time.Microsecond, sliceTime / 4},
		{sliceTime, sliceTime / 2, sliceTime / 2},
		{time.Microsecond, time.Microsecond, time.Microsecond},
	} {
		if got := charge(c.passed, c.worked, 1); got != c.want {
			t.Errorf("%v with %v of work cost %v, want %v", c.passed, c.worked, got, c.want)
		}
	}
}
