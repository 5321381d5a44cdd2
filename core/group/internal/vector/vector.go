// Package vector reduces two vectors to one, element by element.
//
// Every kernel is commutative to the bit, and gives the same bits on every
// processor: any NaN comes out with all bits set, and -0 is less than +0.
// So two ranks that combine each other's vectors agree.
package vector

import "fmt"

// A Type is that of an element.
type Type uint8

// The types. The zero Type is none.
const (
	Int8 Type = iota + 1
	Uint8
	Int16
	Uint16
	Int32
	Uint32
	Int64
	Uint64
	Float16
	BFloat16
	Float32
	Float64
	types
)

var descriptions = [types]struct {
	name string
	size int
}{
	Int8: {"int8", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Uint8: {"uint8", 1}, Uint16: {"uint16", 2}, Uint32: {"uint32", 4}, Uint64: {"uint64", 8},
	Float16: {"float16", 2}, BFloat16: {"bfloat16", 2}, Float32: {"float32", 4}, Float64: {"float64", 8},
}

// Size returns an element's length in bytes.
func (t Type) Size() int { return descriptions[t].size }

func (t Type) String() string {
	if t == 0 || t >= types {
		return fmt.Sprintf("type %d", t)
	}
	return descriptions[t].name
}

// An Op combines two elements.
type Op uint8

// The operators. The zero Op is none.
const (
	Sum Op = iota + 1
	Product
	Min
	Max
	ops
)

func (op Op) String() string {
	if op == 0 || op >= ops {
		return fmt.Sprintf("operator %d", op)
	}
	return [ops]string{Sum: "sum", Product: "product", Min: "min", Max: "max"}[op]
}

// A Kernel sets dst to the combination of a and b. The three have one length, and
// are aligned for their elements. dst may be a or b, but may not overlap them otherwise.
type Kernel func(dst, a, b []byte)

var kernels = accelerate(portable)

// For returns the fastest kernel that this processor runs, or nil if op is not an operator.
func For(t Type, op Op) Kernel {
	if op >= ops {
		return nil
	}
	return kernels[t][op]
}
