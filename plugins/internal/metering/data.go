package metering

import (
	"cmp"
	"math"
	"slices"
)

// maxGap is the most zeros that are put between two segments to make them one.
const maxGap = 64

// dataCountSection is there if any instruction names a segment.
func (m *module) dataCountSection(r *reader) []byte {
	m.numberedData = true
	return r.rest()
}

// A segment is data for a fixed address. start is its encoded flags and destination.
type segment struct {
	at          int64
	start, data []byte
}

// dataSection checks each size, since the compiler would allocate for any that is claimed.
// It also joins segments that lie close. Go's linker cuts its data at every run of zeros,
// and each of those thousands of segments would cost time at every start.
func (m *module) dataSection(r *reader) []byte {
	n := r.count("segments", maxSegments)
	segments := make([]segment, 0, n)
	for range n {
		start, flags := m.segmentStart(nil, r)
		if data := r.sized(); r.err == nil && flags == 0 && start[1] == opI32Const {
			segments = append(segments, segment{(&reader{data: start[2:]}).signed(), start, data})
		}
	}
	if m.numberedData || len(segments) < int(n) {
		return r.data
	}
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.at, b.at) })
	var joined []segment
	var end int64
	for _, s := range segments {
		if s.at < end || s.at > math.MaxInt32 {
			return r.data // Where segments overlap, their order counts. The compiler refuses the other.
		}
		if len(joined) == 0 || s.at-end > maxGap {
			joined, end = append(joined, segment{start: s.start}), s.at
		}
		last := &joined[len(joined)-1]
		last.data = append(append(last.data, make([]byte, s.at-end)...), s.data...)
		end = s.at + int64(len(s.data))
	}
	out := appendU32(nil, uint32(len(joined)))
	for _, s := range joined {
		out = appendSized(append(out, s.start...), s.data)
	}
	return out
}
