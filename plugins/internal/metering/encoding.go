package metering

import (
	"encoding/binary"
	"fmt"
	"math"
)

// A reader decodes the binary format. After its first failure it returns zeros,
// so that callers check once.
type reader struct {
	data []byte
	pos  int
	err  error
}

func (r *reader) fail(kind error, format string, args ...any) {
	r.adopt(fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...)))
}

// adopt makes err, if there is one, the reader's failure.
func (r *reader) adopt(err error) {
	if r.err == nil && err != nil {
		r.err, r.pos = err, len(r.data)
	}
}

func (r *reader) more() bool { return r.pos < len(r.data) }

// since returns the bytes that were read from start on.
func (r *reader) since(start int) []byte { return r.data[start:r.pos] }

func (r *reader) bytes(n uint32) []byte {
	if uint64(n) > uint64(len(r.data)-r.pos) {
		r.fail(ErrDamaged, "an item reaches past the end")
		return nil
	}
	r.pos += int(n)
	return r.since(r.pos - int(n))
}

func (r *reader) byte() byte {
	if b := r.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) sized() []byte { return r.bytes(r.u32()) }

func (r *reader) rest() []byte { return r.bytes(uint32(len(r.data) - r.pos)) }

func (r *reader) u32() uint32 {
	v, n := binary.Uvarint(r.data[r.pos:])
	if n <= 0 || n > binary.MaxVarintLen32 || v > math.MaxUint32 {
		r.fail(ErrDamaged, "a number is malformed")
		return 0
	}
	r.pos += n
	return uint32(v)
}

// signed reads a signed number. The compiler refuses one that is too long.
func (r *reader) signed() (v int64) {
	for shift := 0; ; shift += 7 {
		b := r.byte()
		v |= int64(b&0x7f) << shift
		if b < 0x80 {
			return v - int64(b&0x40)<<(shift+1)
		}
	}
}

// count reads the length of a list whose items follow.
func (r *reader) count(what string, limit int) uint32 {
	n := r.u32()
	if uint64(n) > uint64(len(r.data)-r.pos) {
		r.fail(ErrDamaged, "%d %s cannot fit", n, what)
	}
	if r.within(what, int64(n), limit); r.err != nil {
		return 0
	}
	return n
}

func (r *reader) within(what string, n int64, limit int) {
	if n > int64(limit) {
		r.fail(ErrTooComplex, "%d %s (keep it within %d)", n, what, limit)
	}
}

// index reads the number of one of n things.
func (r *reader) index(what string, n int) uint32 {
	i := r.u32()
	if uint64(i) >= uint64(n) {
		r.fail(ErrUnsupported, "there is no %s %d", what, i)
		return 0
	}
	return i
}

// valueType reads a type that takes one byte, as all do but typed references.
func (r *reader) valueType() byte {
	t := r.byte()
	if (t < typeV128 || t > typeI32) && t != typeFuncref {
		r.fail(ErrUnsupported, "value type %#x is not supported", t)
	}
	return t
}

func appendU32(b []byte, v uint32) []byte { return binary.AppendUvarint(b, uint64(v)) }

func appendSized(b, item []byte) []byte { return append(appendU32(b, uint32(len(item))), item...) }

// appendSigned writes v, which is below 2^27, as a signed number of a fixed width,
// so that it can be overwritten.
func appendSigned(b []byte, v int) []byte {
	return append(b, byte(v)|0x80, byte(v>>7)|0x80, byte(v>>14)|0x80, byte(v>>21)&0x3f)
}
