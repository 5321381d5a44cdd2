package vector

import "golang.org/x/sys/cpu"

// stride is the length of an AVX2 register.
const stride = 32

// accelerate leaves only each vector's ragged end to the given kernels.
// Every processor with AVX2 also has F16C.
func accelerate(kernels table) table {
	if !cpu.X86.HasAVX2 {
		return kernels
	}
	for t := Int8; t < types; t++ {
		for op := Sum; op < ops; op++ {
			body, tail := avx2[t][op], kernels[t][op]
			kernels[t][op] = func(dst, a, b []byte) {
				n := len(dst) &^ (stride - 1)
				if n > 0 {
					body(&dst[0], &a[:n][0], &b[:n][0], n)
				}
				if n < len(dst) {
					tail(dst[n:], a[n:], b[n:])
				}
			}
		}
	}
	return kernels
}

// Each takes n bytes, a multiple of stride above zero.
var avx2 = [types][ops]func(dst, a, b *byte, n int){
	Int8:     {Sum: add8, Product: mul8, Min: minI8, Max: maxI8},
	Uint8:    {Sum: add8, Product: mul8, Min: minU8, Max: maxU8},
	Int16:    {Sum: add16, Product: mul16, Min: minI16, Max: maxI16},
	Uint16:   {Sum: add16, Product: mul16, Min: minU16, Max: maxU16},
	Int32:    {Sum: add32, Product: mul32, Min: minI32, Max: maxI32},
	Uint32:   {Sum: add32, Product: mul32, Min: minU32, Max: maxU32},
	Int64:    {Sum: add64, Product: mul64, Min: minI64, Max: maxI64},
	Uint64:   {Sum: add64, Product: mul64, Min: minU64, Max: maxU64},
	Float16:  {Sum: addF16, Product: mulF16, Min: minF16, Max: maxF16},
	BFloat16: {Sum: addB16, Product: mulB16, Min: minB16, Max: maxB16},
	Float32:  {Sum: addF32, Product: mulF32, Min: minF32, Max: maxF32},
	Float64:  {Sum: addF64, Product: mulF64, Min: minF64, Max: maxF64},
}

func add8(dst, a, b *byte, n int)
func add16(dst, a, b *byte, n int)
func add32(dst, a, b *byte, n int)
func add64(dst, a, b *byte, n int)
func mul8(dst, a, b *byte, n int)
func mul16(dst, a, b *byte, n int)
func mul32(dst, a, b *byte, n int)
func mul64(dst, a, b *byte, n int)
func minI8(dst, a, b *byte, n int)
func maxI8(dst, a, b *byte, n int)
func minU8(dst, a, b *byte, n int)
func maxU8(dst, a, b *byte, n int)
func minI16(dst, a, b *byte, n int)
func maxI16(dst, a, b *byte, n int)
func minU16(dst, a, b *byte, n int)
func maxU16(dst, a, b *byte, n int)
func minI32(dst, a, b *byte, n int)
func maxI32(dst, a, b *byte, n int)
func minU32(dst, a, b *byte, n int)
func maxU32(dst, a, b *byte, n int)
func minI64(dst, a, b *byte, n int)
func maxI64(dst, a, b *byte, n int)
func minU64(dst, a, b *byte, n int)
func maxU64(dst, a, b *byte, n int)
func addF16(dst, a, b *byte, n int)
func mulF16(dst, a, b *byte, n int)
func minF16(dst, a, b *byte, n int)
func maxF16(dst, a, b *byte, n int)
func addB16(dst, a, b *byte, n int)
func mulB16(dst, a, b *byte, n int)
func minB16(dst, a, b *byte, n int)
func maxB16(dst, a, b *byte, n int)
func addF32(dst, a, b *byte, n int)
func mulF32(dst, a, b *byte, n int)
func minF32(dst, a, b *byte, n int)
func maxF32(dst, a, b *byte, n int)
func addF64(dst, a, b *byte, n int)
func mulF64(dst, a, b *byte, n int)
func minF64(dst, a, b *byte, n int)
func maxF64(dst, a, b *byte, n int)
