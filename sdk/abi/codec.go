package abi

import "errors"

// ErrMalformed means that a record, or a field in it, is cut short.
var ErrMalformed = errors.New("malformed record: a size or count reaches past its end")

// A Codec either writes or reads records, so that one function for each record
// states the layout for both directions. Writing never changes the values that
// it is pointed at. Reading expects zero values, and trusts no size.
//
// A reader skips fields that it does not know at a record's end, and leaves
// zero those that an older writer did not know.
type Codec struct {
	out []byte

	reading bool
	// in is a string so that every string read from it shares one copy.
	in string
	// The unread part of the innermost record is in[pos:end].
	pos, end  int
	malformed bool
}

// Writer returns a Codec that appends to buf.
func Writer(buf []byte) Codec { return Codec{out: buf} }

// Reader returns a Codec that reads a copy of data.
func Reader(data []byte) Codec {
	return Codec{reading: true, in: string(data), end: len(data), malformed: len(data) == 0}
}

// Reading reports whether c is a reader.
func (c *Codec) Reading() bool { return c.reading }

// Bytes returns what a writer has written.
func (c *Codec) Bytes() []byte { return c.out }

// Err reports whether a reader met bad bytes.
func (c *Codec) Err() error {
	if c.malformed {
		return ErrMalformed
	}
	return nil
}

// Begin opens a record. Pass its result to End.
func (c *Codec) Begin() int {
	if !c.reading {
		c.out = append(c.out, 0, 0, 0, 0)
		return len(c.out)
	}
	outerEnd := c.end
	size := c.Count(0, 1)
	c.end = c.pos + size
	return outerEnd
}

// End closes the record that Begin opened.
func (c *Codec) End(record int) {
	if c.reading {
		c.pos, c.end = c.end, record
		return
	}
	appendU32(c.out[:record-4], uint32(len(c.out)-record))
}

// Count writes n, or reads a number of items of which each takes at least
// itemSize bytes. It returns the number, and never one that cannot fit.
func (c *Codec) Count(n, itemSize int) int {
	if !c.reading {
		c.out = appendU32(c.out, uint32(n))
		return n
	}
	if !c.take(4) {
		return 0
	}
	count := readU32(c.in[c.pos-4:])
	if uint64(count)*uint64(itemSize) > uint64(c.end-c.pos) {
		c.malformed, c.pos = true, c.end
		return 0
	}
	return int(count)
}

// U8 codes one byte.
func (c *Codec) U8(v *uint8) {
	if !c.reading {
		c.out = append(c.out, *v)
	} else if c.take(1) {
		*v = c.in[c.pos-1]
	}
}

// Bool codes a byte that is zero for false.
func (c *Codec) Bool(v *bool) {
	switch {
	case c.reading:
		*v = c.take(1) && c.in[c.pos-1] != 0
	case *v:
		c.out = append(c.out, 1)
	default:
		c.out = append(c.out, 0)
	}
}

// U32 codes four bytes.
func (c *Codec) U32(v *uint32) {
	if !c.reading {
		c.out = appendU32(c.out, *v)
	} else if c.take(4) {
		*v = readU32(c.in[c.pos-4:])
	}
}

// U64 codes eight bytes.
func (c *Codec) U64(v *uint64) {
	if !c.reading {
		c.out = appendU32(appendU32(c.out, uint32(*v)), uint32(*v>>32))
	} else if c.take(8) {
		*v = uint64(readU32(c.in[c.pos-8:])) | uint64(readU32(c.in[c.pos-4:]))<<32
	}
}

// I64 codes eight bytes in two's complement.
func (c *Codec) I64(v *int64) {
	if !c.reading {
		c.out = appendU32(appendU32(c.out, uint32(*v)), uint32(*v>>32))
	} else if c.take(8) {
		*v = int64(readU32(c.in[c.pos-8:])) | int64(readU32(c.in[c.pos-4:]))<<32
	}
}

// String codes a length and that many bytes.
func (c *Codec) String(v *string) {
	n := c.Count(len(*v), 1)
	if !c.reading {
		c.out = append(c.out, *v...)
		return
	}
	*v = c.in[c.pos : c.pos+n]
	c.pos += n
}

// take moves past n bytes if the record has them. A record may end before a
// field, but not inside one.
func (c *Codec) take(n int) bool {
	if c.end-c.pos >= n {
		c.pos += n
		return true
	}
	c.malformed = c.malformed || c.pos != c.end
	c.pos = c.end
	return false
}

// encoding/binary would link reflect into every guest.

func appendU32(b []byte, v uint32) []byte {
	return append(b, byte(v), byte(v>>8), byte(v>>16), byte(v>>24))
}

func readU32(s string) uint32 {
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
}
