package tcp

import (
	"encoding/binary"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/bufpool"
)

const (
	// gatherLimit is how much is gathered for one write. Up to here a copy costs less than a write.
	gatherLimit = 384 << 10
	// A body larger than this is written from the caller's buffer if it ends a burst.
	copyLimit = 2 << 10
)

type sender struct {
	stream   stream
	filler   []byte
	gathered *bufpool.Buffer // nil while empty
	blocked  bool            // the stream holds bytes that the socket refused
}

func (s *sender) Post(frames []hostfabric.Frame, more bool) (int, error) {
	if s.blocked {
		if err := s.note(s.stream.flush()); err != nil {
			return 0, err
		}
	}
	for i := range frames {
		f := &frames[i]
		if s.gathered == nil {
			s.gathered = bufpool.Get(gatherLimit + prefixSize + hostfabric.MaxFrame)
			s.gathered.B = s.gathered.B[:0]
		}
		prefix := uint32(len(f.Head) + len(f.Body))
		if f.Bulk {
			prefix |= uint32(len(f.Head)) << lengthBits
		}
		out, last, ahead := s.gathered.B, !more && i == len(frames)-1, prefixSize+len(f.Head)
		var body []byte
		if len(f.Body) > copyLimit && (last || len(f.Body) > gatherLimit/2 || len(out)+ahead+len(f.Body) >= gatherLimit) {
			for body = f.Body; len(s.filler) > 0 && skewed(len(out)+ahead, body); {
				out = appendHead(out, uint32(len(s.filler)), s.filler)
			}
		}
		if out = appendHead(out, prefix, f.Head); body == nil {
			out = append(out, f.Body...)
		}
		s.gathered.B = out
		if body != nil || len(out) >= gatherLimit {
			if err := s.write(body); err != nil {
				return i + 1, err
			}
		}
	}
	if more || s.gathered == nil {
		return len(frames), nil
	}
	return len(frames), s.write(nil)
}

func appendHead(out []byte, prefix uint32, head []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(out, prefix), head...)
}

// write sends what is gathered and then body.
func (s *sender) write(body []byte) error {
	err := s.stream.write(s.gathered.B, body)
	s.gathered.Free()
	s.gathered = nil
	return s.note(err)
}

func (s *sender) note(err error) error {
	s.blocked = err != nil
	return err
}
