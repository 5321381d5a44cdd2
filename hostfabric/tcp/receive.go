package tcp

import (
	"encoding/binary"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/bufpool"
	"github.com/wasmlane/wasmlane/internal/fault"
)

const (
	readBuffer = 256 << 10
	// lookAhead is how much is read past a bulk body: enough for the next head and
	// some control frames, so that little of the next body is copied twice.
	lookAhead = 512
)

type receiver struct {
	stream stream
	// in.B[start:end] is read but not yet returned. in is nil while the lane sleeps.
	in         *bufpool.Buffer
	start, end int
	// kept says that somebody holds a view of in, so it must not be reused.
	kept      bool
	afterBulk bool
	restLeft  int
	// dry says that the last read found nothing, so TLS has nothing buffered either.
	dry bool
	// failure ended the stream. A socket tells it only once.
	failure error
}

func (r *receiver) Poll(arrivals []hostfabric.Arrival) (int, error) {
	if n, err := r.parse(arrivals); n > 0 || err != nil {
		return n, err
	}
	if !r.fill() {
		return 0, r.failure
	}
	return r.parse(arrivals)
}

// fill reports whether it has read anything.
func (r *receiver) fill() bool {
	if r.failure != nil {
		return false
	}
	space := r.space()
	if r.afterBulk {
		space = space[:lookAhead]
	}
	n, err := r.stream.read(space, nil)
	r.dry, r.failure = n == 0 && err == nil, err
	r.end += n
	r.afterBulk = r.afterBulk && n < lookAhead
	return n > 0
}

func (r *receiver) parse(arrivals []hostfabric.Arrival) (int, error) {
	n := 0
	for n < len(arrivals) && r.end-r.start >= prefixSize {
		prefix := binary.LittleEndian.Uint32(r.in.B[r.start:])
		length, bulkHead := int(prefix&(1<<lengthBits-1)), int(prefix>>lengthBits)
		if length == 0 || length < bulkHead || bulkHead == 0 && length > hostfabric.MaxFrame {
			if n > 0 {
				break
			}
			return 0, fault.Violation("a frame has an impossible length")
		}
		from := r.start + prefixSize
		have := min(length, r.end-from)
		if have < length && (bulkHead == 0 || have < bulkHead) {
			break
		}
		r.start, r.restLeft = from+have, length-have
		arrivals[n] = hostfabric.Arrival{Data: r.in.B[from:r.start:r.start], Rest: r.restLeft}
		n++
	}
	return n, nil
}

// space returns the free end of the buffer, which has room for a whole frame.
func (r *receiver) space() []byte {
	switch {
	case r.in == nil || r.kept:
		fresh := bufpool.Get(readBuffer)
		if r.in != nil {
			copy(fresh.B, r.in.B[r.start:r.end])
		}
		r.in, r.kept = fresh, false
	case r.start == r.end || readBuffer-r.end < hostfabric.MaxFrame:
		copy(r.in.B, r.in.B[r.start:r.end])
	default:
		return r.in.B[r.end:]
	}
	r.start, r.end = 0, r.end-r.start
	return r.in.B[r.end:]
}

func (r *receiver) ReadRest(dst []byte) (int, error) {
	var ahead []byte
	if len(dst) == r.restLeft {
		ahead = r.space()[:lookAhead]
	}
	n, err := r.stream.read(dst, ahead)
	r.dry, r.afterBulk = n == 0 && err == nil, true
	if n > len(dst) {
		r.end += n - len(dst)
		n = len(dst)
	}
	r.restLeft -= n
	return n, err
}

// Keep leaves the whole buffer to the holder, and then to the collector.
func (r *receiver) Keep([]hostfabric.Arrival) func() {
	r.kept = true
	return func() {}
}

// rest reports whether all that has arrived is consumed, and then gives up an empty buffer.
func (r *receiver) rest() bool {
	if r.dry && r.start == r.end {
		if !r.kept {
			r.in.Free()
		}
		r.in, r.kept, r.start, r.end = nil, false, 0, 0
	}
	return r.dry
}
