package recording

import (
	"encoding/binary"
	"time"

	"github.com/wasmlane/wasmlane/sdk/abi"
)

const (
	magic = "WLRECORD"
	// Version changes only if an older reader would misread the file.
	Version = 1
	// MaxSize is the size of the largest file, in bytes.
	MaxSize = 64 << 20

	// kindEnd marks the last entry. A decision's kind is the number of its hook.
	kindEnd = 0
	endSize = 4 + 1 + 1
)

// A Writer builds a file in memory. It is not safe for concurrent use.
type Writer struct {
	file  []byte
	limit int
	full  bool
}

// NewWriter begins a recording of the named node that takes at most limit bytes,
// if that is enough for an empty one.
func NewWriter(node string, began time.Time, limit int) *Writer {
	c := abi.Writer(binary.LittleEndian.AppendUint32([]byte(magic), Version))
	(&Recording{Node: node, Began: began}).codeHeader(&c)
	return &Writer{file: c.Bytes(), limit: min(limit, MaxSize)}
}

// Add reports whether there was room for d. After the first that did not fit it
// takes none, so that a recording has no gaps.
func (w *Writer) Add(d *Decision) bool {
	if w.full {
		return false
	}
	c, kind := abi.Writer(w.file), uint8(d.Hook())
	entry := c.Begin()
	c.U8(&kind)
	d.code(&c)
	c.End(entry)
	if w.full = len(c.Bytes())+endSize > w.limit; !w.full {
		w.file = c.Bytes()
	}
	return !w.full
}

// Finish returns the file. The Writer must not be used again.
func (w *Writer) Finish() []byte {
	c, kind := abi.Writer(w.file), uint8(kindEnd)
	entry := c.Begin()
	c.U8(&kind)
	c.Bool(&w.full)
	c.End(entry)
	return c.Bytes()
}
