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
	// text is a copy of in from its first string on, which all strings share.
	text string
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
	outerEnd := c.end
	if c.take(4) {
		size := c.fit(load32(c.in[c.pos-4:c.pos]), 1)
		c.end = c.pos + size
	}
	return outerEnd
}

// End closes the record that Begin opened.
func (c *Codec) End(record int) {
	if c.reading {
		c.pos, c.end = c.end, record
		return
	}
	store32(c.out[record-4:record], uint32(len(c.out)-record))
}

// Count writes n, or reads a number of items of which each takes at least
// itemSize bytes. It returns the number, and never one that cannot fit.
func (c *Codec) Count(n, itemSize int) int {
	if !c.reading {
		c.put32(uint32(n))
		return n
	}
	if !c.take(4) {
		return 0
	}
	return c.fit(load32(c.in[c.pos-4:c.pos]), itemSize)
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
		*v = load32(c.in[c.pos-4 : c.pos])
	}
}

// U64 codes eight bytes.
func (c *Codec) U64(v *uint64) {
	if !c.reading {
		c.put64(*v)
	} else if c.take(8) {
		*v = load64(c.in[c.pos-8 : c.pos])
	}
}

// U64s codes each of words like U64, with no count.
func (c *Codec) U64s(words []uint64) {
	switch size := 8 * len(words); {
	case !c.reading:
		for _, word := range words {
			c.put64(word)
		}
	case c.end-c.pos >= size:
		loadWords(words, c.in[c.pos:c.pos+size])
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
		*v = int64(load64(c.in[c.pos-8 : c.pos]))
	}
}

// String codes a length and that many bytes.
func (c *Codec) String(v *string) {
	if !c.reading {
		c.put32(uint32(len(*v)))
		c.out = append(c.out, *v...)
	} else if c.take(4) {
		if n := c.fit(load32(c.in[c.pos-4:c.pos]), 1); n > 0 {
			if c.text == "" {
				c.text = string(c.in[c.pos:])
			}
			at := len(c.text) - (len(c.in) - c.pos)
			*v = c.text[at : at+n]
			c.pos += n
		}
	}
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

// fit returns count if the record has room for that many items, and else zero.
func (c *Codec) fit(count uint32, itemSize int) int {
	if uint64(count)*uint64(itemSize) > uint64(c.end-c.pos) {
		c.malformed, c.pos = true, c.end
		return 0
	}
	return int(count)
}

func (c *Codec) put32(v uint32) {
	c.out = append(c.out, 0, 0, 0, 0)
	store32(c.out[len(c.out)-4:], v)
}

func (c *Codec) put64(v uint64) {
	c.out = append(c.out, 0, 0, 0, 0, 0, 0, 0, 0)
	store64(c.out[len(c.out)-8:], v)
}
