package group

import (
	"math/bits"
	"reflect"

	"github.com/wasmlane/wasmlane/core/group/internal/vector"
)

// An Element is what a collective's buffers hold: an integer, a float, a Float16 or a BFloat16.
// Ranks must agree on its byte order.
type Element = vector.Number

// An Op combines the elements of a reduction. Integers wrap. Min and Max of
// floats are Go's: a NaN wins, and -0 is less than +0.
type Op = vector.Op

// The operators.
const (
	Sum     = vector.Sum
	Product = vector.Product
	Min     = vector.Min
	Max     = vector.Max
)

// A Float16 holds the bits of an IEEE 754 binary16. A reduction rounds after each step.
type Float16 uint16

// ToFloat16 returns the nearest Float16.
func ToFloat16(f float32) Float16 { return Float16(vector.ToFloat16(f)) }

// Float32 returns h's value.
func (h Float16) Float32() float32 { return vector.FromFloat16(uint16(h)) }

// A BFloat16 holds the upper half of a float32's bits. A reduction rounds after each step.
type BFloat16 uint16

// ToBFloat16 returns the nearest BFloat16.
func ToBFloat16(f float32) BFloat16 { return BFloat16(vector.ToBFloat16(f)) }

// Float32 returns h's value.
func (h BFloat16) Float32() float32 { return vector.FromBFloat16(uint16(h)) }

// narrow is how far int and uint lie before the 64-bit types, in the list of types.
const narrow = (64 - bits.UintSize) / 32 * (vector.Int64 - vector.Int32)

var typeOfKind = [...]vector.Type{
	reflect.Int8: vector.Int8, reflect.Int16: vector.Int16, reflect.Int32: vector.Int32, reflect.Int64: vector.Int64,
	reflect.Uint8: vector.Uint8, reflect.Uint16: vector.Uint16, reflect.Uint32: vector.Uint32, reflect.Uint64: vector.Uint64,
	reflect.Int: vector.Int64 - narrow, reflect.Uint: vector.Uint64 - narrow,
	reflect.Float32: vector.Float32, reflect.Float64: vector.Float64,
}

func typeOf[T Element]() vector.Type {
	switch any((*T)(nil)).(type) {
	case *Float16:
		return vector.Float16
	case *BFloat16:
		return vector.BFloat16
	}
	return typeOfKind[reflect.TypeFor[T]().Kind()]
}
