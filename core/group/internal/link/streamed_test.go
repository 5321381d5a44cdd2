package link

import (
	"net"
	"testing"

	"github.com/wasmlane/wasmlane/core/internal/sharing"
)

// A window is a stream that only counts down its room.
type window struct {
	net.Conn
	room int
}

func (w *window) Write(p []byte) (int, error) {
	w.room -= len(p)
	return len(p), nil
}

// Two ranks that each overran the other's window by a signature would wait for ever.
func TestRoomAllowsForTheSignature(t *testing.T) {
	defer func(before func(net.Conn) int) { sharing.Room = before }(sharing.Room)
	sharing.Room = func(stream net.Conn) int { return stream.(*window).room }
	for extra := -signatureSize; extra <= signatureSize; extra++ {
		w := &window{room: 2*PieceSize + extra}
		s := &streamed{Conn: w}
		err := s.Send(&Piece{First: true, Data: make([]byte, s.Room()*PieceSize)})
		if err != nil || w.room < 0 || w.room >= PieceSize {
			t.Errorf("of two pieces and %d bytes, %d are left: %v", extra, w.room, err)
		}
	}
}
