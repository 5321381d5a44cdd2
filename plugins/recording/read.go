package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
)

// A Recording is a file that has been checked.
type Recording struct {
	Node  string
	Began time.Time
	// Count is the number of decisions, and Skipped that of entries of a later release's kinds.
	Count, Skipped int
	// Full says that the recording stopped at its size limit.
	Full bool
	// Damage is empty for a whole file. Otherwise it says why the decisions end early.
	Damage string

	entries []byte
}

func (r *Recording) codeHeader(c *abi.Codec) {
	header := c.Begin()
	codeTime(c, &r.Began)
	c.String(&r.Node)
	c.End(header)
}

// Read checks a file, and keeps it. One that is cut off or damaged after its
// header gives the decisions before that point, and has Damage set.
func Read(file []byte) (*Recording, error) {
	rest, ours := bytes.CutPrefix(file, []byte(magic))
	switch {
	case !ours:
		return nil, errors.New("it is not a recording; make one with `wasmlane plugin record`")
	case len(file) > MaxSize:
		return nil, fmt.Errorf("it is larger than any recording, for which the limit is %d MiB", MaxSize>>20)
	case len(rest) < 4:
		return nil, errHeader
	}
	if version := binary.LittleEndian.Uint32(rest); version != Version {
		return nil, fmt.Errorf("its format has version %d, and this release reads version %d; use a later release", version, Version)
	}
	r := new(Recording)
	header, rest := cutRecord(rest[4:])
	c := abi.Reader(header)
	if r.codeHeader(&c); header == nil || c.Err() != nil {
		return nil, errHeader
	}
	r.entries = rest
	r.entries = r.entries[:len(rest)-r.survey()]
	return r, nil
}

var errHeader = errors.New("it is cut off or damaged in its header, and holds no decision")

// survey counts the entries, and returns how many bytes follow the last good one.
func (r *Recording) survey() (unread int) {
	for rest := r.entries; ; {
		record, after := cutRecord(rest)
		if record == nil {
			r.Damage = fmt.Sprintf("it is cut off after %d decisions", r.Count)
			return len(rest)
		}
		switch e, ok := readEntry(record); {
		case !ok:
			r.Damage = fmt.Sprintf("it is damaged after %d decisions", r.Count)
			return len(rest)
		case e.kind == kindEnd:
			if r.Full = e.full; len(after) > 0 {
				r.Damage = fmt.Sprintf("%d stray bytes follow its end, after %d decisions", len(after), r.Count)
			}
			return len(rest)
		case e.decision == nil:
			r.Skipped++
		default:
			r.Count++
		}
		rest = after
	}
}

// Decisions yields the decisions in order. It decodes one at a time, since a
// decision can take far more memory than its entry.
func (r *Recording) Decisions() iter.Seq[*Decision] {
	return func(yield func(*Decision) bool) {
		for record, rest := cutRecord(r.entries); record != nil; record, rest = cutRecord(rest) {
			if e, _ := readEntry(record); e.decision != nil && !yield(e.decision) {
				return
			}
		}
	}
}

// cutRecord splits off the first record with its size, or nil if that is not all there.
func cutRecord(data []byte) (record, rest []byte) {
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, data
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return data[:end], data[end:]
}

// maxEntry bounds what decoding one entry allocates.
const maxEntry = 1 << 20

type entry struct {
	kind     uint8
	full     bool
	decision *Decision
}

func readEntry(record []byte) (e entry, ok bool) {
	if len(record) < 5 || len(record) > maxEntry {
		return e, false
	}
	c := abi.Reader(record)
	c.Begin()
	c.U8(&e.kind)
	d := new(Decision)
	// Every policy may count on an endpoint having a lane.
	endpoint := &sdk.SelectInput{Lanes: make([]sdk.Lane, 1)}
	switch abi.Hook(e.kind) {
	case kindEnd:
		c.Bool(&e.full)
		return e, true
	case abi.Select:
		d.Select = new(sdk.SelectInput)
		endpoint = d.Select
	case abi.Retry:
		d.Retry = new(sdk.RetryInput)
	case abi.Reconfigure:
		d.Reconfigure = new(sdk.ReconfigureInput)
		endpoint = &d.Reconfigure.SelectInput
	default:
		return e, true
	}
	d.code(&c)
	e.decision = d
	return e, c.Err() == nil && len(endpoint.Lanes) > 0
}
