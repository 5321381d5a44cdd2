package vector

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
)

// awkward returns random elements, most of them made of the bytes that make zeros, infinities, NaNs and extremes.
func awkward(random *rand.Rand, t Type, count int) []byte {
	data := Bytes(make([]uint64, count))[:count*t.Size()]
	edges := []byte{0, 0, 0, 1, 0x7c, 0x7f, 0x80, 0x80, 0xf0, 0xfc, 0xff}
	for element := range count {
		kind := random.IntN(3)
		for i := range t.Size() {
			switch at := &data[element*t.Size()+i]; {
			case kind == 0:
				*at = byte(random.Uint32())
			case kind == 1 || i >= t.Size()-2:
				*at = edges[random.IntN(len(edges))]
			}
		}
	}
	return data
}

func TestEveryKernelMatchesItsPortableTwinInEitherOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for typ := Int8; typ < types; typ++ {
		for op := Sum; op < ops; op++ {
			for _, count := range []int{0, 1, 3, 15, 33, 67, 20001} {
				a, b := awkward(random, typ, count), awkward(random, typ, count)
				want, got := awkward(random, typ, count), awkward(random, typ, count)
				portable[typ][op](want, a, b)
				For(typ, op)(got, a, b)
				For(typ, op)(b, b, a)
				if !bytes.Equal(got, want) || !bytes.Equal(b, want) {
					t.Fatalf("%v of %d %v differs from the portable one", op, count, typ)
				}
			}
		}
	}
}

func TestNaNsAndZerosHaveOneResult(t *testing.T) {
	minusZero, nan := float32(math.Copysign(0, -1)), float32(math.NaN())
	for _, c := range []struct {
		op         Op
		a, b, want float32
	}{{Min, 0, minusZero, minusZero}, {Max, minusZero, 0, 0}, {Min, 1, nan, nan32}, {Max, nan, 1, nan32}, {Sum, nan, 1, nan32}} {
		got := []float32{c.a}
		For(Float32, c.op)(Bytes(got), Bytes(got), Bytes([]float32{c.b}))
		if math.Float32bits(got[0]) != math.Float32bits(c.want) {
			t.Errorf("%v of %v and %v is %#x", c.op, c.a, c.b, math.Float32bits(got[0]))
		}
	}
}

func TestHalvesRoundToNearestEven(t *testing.T) {
	for _, c := range []struct {
		widen         func(uint16) float32
		narrow        func(float32) uint16
		one, infinity uint16
	}{{FromFloat16, ToFloat16, 0x3c00, 0x7c00}, {FromBFloat16, ToBFloat16, 0x3f80, 0x7f80}} {
		if c.widen(c.one) != 1 || !math.IsInf(float64(c.widen(c.infinity)), 1) || c.narrow(math.MaxFloat32) != c.infinity {
			t.Fatalf("%#x is not 1, or %#x is not infinity", c.one, c.infinity)
		}
		for h := range c.infinity - 1 {
			low, high := c.widen(h), c.widen(h+1)
			tie := low + (high-low)/2
			got := [...]uint16{c.narrow(low), c.narrow(-low), c.narrow(math.Nextafter32(tie, low)), c.narrow(tie), c.narrow(math.Nextafter32(tie, high))}
			if want := [...]uint16{h, h | halfSign, h, h + h&1, h + 1}; got != want {
				t.Fatalf("around %v: got %x, want %x", low, got, want)
			}
		}
	}
}
