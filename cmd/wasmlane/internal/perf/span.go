package perf

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/wasmlane/wasmlane/core"
)

// A span is a run of one sender's messages, and the request of sessionMethod.
// The reply has a byte for each of them that the server found to be wrong.
type span struct {
	sender, count int
	first         uint64
}

const spanSize = 16

// ask makes the call, and counts what was wrong.
func (t *trial) ask(ctx context.Context, about span, done *counter, bulk ...core.Bulk) error {
	var request [spanSize]byte
	binary.LittleEndian.PutUint32(request[:], uint32(about.sender))
	binary.LittleEndian.PutUint32(request[4:], uint32(about.count))
	binary.LittleEndian.PutUint64(request[8:], about.first)
	wrong, err := t.ep.Call(ctx, sessionMethod, request[:], bulk...)
	done.Corrupted += uint64(len(wrong))
	return err
}

var errBadRequest = errors.New("the request does not fit the test")

func parseSpan(request []byte, senders, longest int) (span, error) {
	if len(request) != spanSize {
		return span{}, errBadRequest
	}
	sender, count := binary.LittleEndian.Uint32(request), binary.LittleEndian.Uint32(request[4:])
	if sender >= uint32(senders) || count > uint32(longest) {
		return span{}, errBadRequest
	}
	return span{sender: int(sender), count: int(count), first: binary.LittleEndian.Uint64(request[8:])}, nil
}

// A visitor does its work on one message's slot, and reports whether all was well.
type visitor func(slot []byte, sender int, seq uint64) bool

// visit goes through the span's slots in memory, and returns the reply.
func (s span) visit(l layout, memory []byte, visit visitor) (wrong []byte) {
	for i := range uint64(s.count) {
		if seq := s.first + i; !visit(memory[l.offsetOf(s.sender, seq):][:l.size], s.sender, seq) {
			wrong = append(wrong, 1)
		}
	}
	return wrong
}
