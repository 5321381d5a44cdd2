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
//
// A call is dear in a Go guest, so each method uses only helpers that are inlined.
type Codec struct {
	out []byte

	reading bool
	in      []byte
	// text is a copy of in[textAt:], from its first string on, which all strings share.
	text   string
	textAt int
	// The unread part of the innermost record is in[pos:end].
	pos, end  int
	malformed bool
}

// Writer returns a Codec that appends to buf.
func Writer(buf []byte) Codec { return Codec{out: buf} }

// Reader returns a Codec that reads data, which must not change meanwhile.
// Nothing that it reads refers to data.
func Reader(data []byte) Codec {
	return Codec{reading: true, in: data, end: len(data), malformed: len(data) == 0}
}

// Reading reports whether c is a reader.
func (c *Codec) Reading() bool { return c.reading }

// More reports whether a reader has bytes left in the innermost record.
func (c *Codec) More() bool { return c.pos < c.end }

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
		c.put32(0)
		return len(c.out)
	}
	at, outerEnd := c.pos+4, c.end
	if at <= outerEnd {
		if size := load32(c.in, at-4); uint64(size) <= uint64(outerEnd-at) {
			c.pos, c.end = at, at+int(size)
			return outerEnd
		}
	}
	c.exhaust()
	return outerEnd
}

// End closes the record that Begin opened.
func (c *Codec) End(record int) {
	if c.reading {
		c.pos, c.end = c.end, record
		return
	}
	store32(c.out, record-4, uint32(len(c.out)-record))
}

// Count writes n, or reads a number of items of which each takes at least
// itemSize bytes. It returns the number, and never one that cannot fit.
func (c *Codec) Count(n, itemSize int) int {
	if !c.reading {
		c.put32(uint32(n))
		return n
	}
	if at := c.pos + 4; at <= c.end {
		if count := load32(c.in, at-4); uint64(count)*uint64(itemSize) <= uint64(c.end-at) {
			c.pos = at
			return int(count)
		}
	}
	c.exhaust()
	return 0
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
		c.put32(*v)
	} else if c.take(4) {
		*v = load32(c.in, c.pos-4)
	}
}

// U64 codes eight bytes.
func (c *Codec) U64(v *uint64) {
	if !c.reading {
		c.put64(*v)
	} else if c.take(8) {
		*v = load64(c.in, c.pos-8)
	}
}

// U64s codes each of words like U64, with no count.
func (c *Codec) U64s(words []uint64) {
	switch size := 8 * len(words); {
	case !c.reading:
		out := c.out
		for _, word := range words {
			out = append64(out, word)
		}
		c.out = out
	case c.end-c.pos >= size:
		loadWords(words, c.in, c.pos)
		c.pos += size
	default: // The record ends among them.
		for i := range words {
			c.U64(&words[i])
		}
	}
}

// I64 codes eight bytes in two's complement.
func (c *Codec) I64(v *int64) {
	if !c.reading {
		c.put64(uint64(*v))
	} else if c.take(8) {
		*v = int64(load64(c.in, c.pos-8))
	}
}

// String codes a length and that many bytes.
func (c *Codec) String(v *string) {
	if !c.reading {
		c.put32(uint32(len(*v)))
		c.out = append(c.out, *v...)
		return
	}
	if at := c.pos + 4; at <= c.end {
		if n := load32(c.in, at-4); uint64(n) <= uint64(c.end-at) {
			if c.pos = at + int(n); n == 0 {
				return
			}
			if len(c.text) == 0 {
				c.text, c.textAt = string(c.in[at:]), at
			}
			at -= c.textAt
			*v = c.text[at : at+int(n)]
			return
		}
	}
	c.exhaust()
}

// take moves past n bytes if the record has them.
func (c *Codec) take(n int) bool {
	if c.end-c.pos >= n {
		c.pos += n
		return true
	}
	c.exhaust()
	return false
}

// exhaust follows a field that does not fit. A record may end before a field, but not inside one.
func (c *Codec) exhaust() { c.malformed, c.pos = c.malformed || c.pos != c.end, c.end }

func (c *Codec) put32(v uint32) { c.out = append32(c.out, v) }
func (c *Codec) put64(v uint64) { c.out = append64(c.out, v) }
