package vector

import "math"

type table [types][ops]Kernel

var portable = table{
	Int8: integers[int8](), Int16: integers[int16](), Int32: integers[int32](), Int64: integers[int64](),
	Uint8: integers[uint8](), Uint16: integers[uint16](), Uint32: integers[uint32](), Uint64: integers[uint64](),
	Float16: halves(FromFloat16, ToFloat16), BFloat16: halves(FromBFloat16, ToBFloat16),
	Float32: floats(nan32), Float64: floats(math.Float64frombits(math.MaxUint64)),
}

var nan32 = math.Float32frombits(math.MaxUint32)

// A Number is an element that Go can compute with.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~int | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uint | ~float32 | ~float64
}

func combine[T Number](op Op, dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	switch op {
	case Sum:
		for i := range dst {
			dst[i] = a[i] + b[i]
		}
	case Product:
		for i := range dst {
			dst[i] = a[i] * b[i]
		}
	case Min:
		for i := range dst {
			dst[i] = min(a[i], b[i])
		}
	case Max:
		for i := range dst {
			dst[i] = max(a[i], b[i])
		}
	}
}

func integers[T Number]() (row [ops]Kernel) {
	for op := Sum; op < ops; op++ {
		row[op] = func(dst, a, b []byte) { combine(op, elements[T](dst), elements[T](a), elements[T](b)) }
	}
	return row
}

func floats[T float32 | float64](nan T) (row [ops]Kernel) {
	for op := Sum; op < ops; op++ {
		row[op] = func(dst, a, b []byte) {
			result := elements[T](dst)
			combine(op, result, elements[T](a), elements[T](b))
			for i, value := range result {
				if value != value { //nolint:staticcheck // It is the test for a NaN of either width.
					result[i] = nan
				}
			}
		}
	}
	return row
}

// halves computes in float32, which is wide enough that rounding twice changes nothing.
func halves(widen func(uint16) float32, narrow func(float32) uint16) (row [ops]Kernel) {
	for op := Sum; op < ops; op++ {
		row[op] = func(dst, a, b []byte) {
			result, left, right := elements[uint16](dst), elements[uint16](a), elements[uint16](b)
			var x, y [64]float32
			for len(result) > 0 {
				n := min(len(result), len(x))
				for i := range n {
					x[i], y[i] = widen(left[i]), widen(right[i])
				}
				combine(op, x[:n], x[:], y[:])
				for i := range n {
					result[i] = narrow(x[i])
				}
				result, left, right = result[n:], left[n:], right[n:]
			}
		}
	}
	return row
}
