package vector

import "math"

const (
	halfSign     = 0x8000
	halfInfinity = 0x7c00
	halfNaN      = 0xffff
	// Between float16 and float32, a fraction moves by halfShift bits and an exponent by halfRebias.
	halfShift  = 13
	halfRebias = (127 - 15) << 23
)

// FromFloat16 widens an IEEE 754 binary16, exactly.
func FromFloat16(h uint16) float32 {
	sign, magnitude := uint32(h&halfSign)<<16, uint32(h&^halfSign)
	switch {
	case magnitude >= halfInfinity:
		return math.Float32frombits(sign | 0xff<<23 | magnitude<<halfShift)
	case magnitude < 1<<10: // subnormal
		return math.Float32frombits(sign | math.Float32bits(float32(magnitude)*0x1p-24))
	}
	return math.Float32frombits(sign | (magnitude<<halfShift + halfRebias))
}

// ToFloat16 rounds to the nearest binary16, and a tie to the even one.
func ToFloat16(f float32) uint16 {
	bits := math.Float32bits(f)
	sign := uint16(bits>>16) & halfSign
	switch magnitude := math.Abs(float64(f)); {
	case math.IsNaN(magnitude):
		return halfNaN
	case magnitude < 0x1p-14: // subnormal
		return sign | uint16(math.RoundToEven(magnitude*0x1p24))
	}
	return sign | uint16(min(roundOff(bits&math.MaxInt32-halfRebias, halfShift), halfInfinity))
}

// FromBFloat16 widens a bfloat16, exactly.
func FromBFloat16(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }

// ToBFloat16 rounds to the nearest bfloat16, and a tie to the even one.
func ToBFloat16(f float32) uint16 {
	if math.IsNaN(float64(f)) {
		return halfNaN
	}
	return uint16(roundOff(math.Float32bits(f), 16))
}

// roundOff drops the n lowest bits.
func roundOff(bits uint32, n int) uint32 { return (bits + 1<<(n-1) - 1 + bits>>n&1) >> n }
