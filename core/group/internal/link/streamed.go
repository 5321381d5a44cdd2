package link

import (
	"encoding/binary"
	"io"
	"net"

	"github.com/wasmlane/wasmlane/core/group/internal/vector"
	"github.com/wasmlane/wasmlane/core/internal/sharing"
)

const (
	signatureSize = 16
	// joinedSize is the longest piece that is copied, to share a packet with its signature.
	joinedSize = 4 << 10
)

// streamed sends each message as its signature and its bytes.
type streamed struct {
	net.Conn
	out      []byte
	in       [signatureSize]byte
	operands []byte
}

func (s *streamed) Room() int { return (sharing.Room(s.Conn) - signatureSize) / PieceSize }

func (s *streamed) Send(p *Piece) (err error) {
	data := p.Data
	if p.First {
		s.out = binary.LittleEndian.AppendUint64(s.out[:0], p.Signature[0])
		s.out = binary.LittleEndian.AppendUint64(s.out, p.Signature[1])
		if len(data) <= joinedSize {
			s.out, data = append(s.out, data...), nil
		}
		_, err = s.Write(s.out)
	}
	if err == nil && len(data) > 0 {
		_, err = s.Write(data)
	}
	return err
}

func (s *streamed) Receive(p *Piece) error {
	if p.First {
		if _, err := io.ReadFull(s, s.in[:]); err != nil {
			return err
		}
		if theirs := (Signature{binary.LittleEndian.Uint64(s.in[:]), binary.LittleEndian.Uint64(s.in[8:])}); theirs != p.Signature {
			return &Mismatch{theirs}
		}
	}
	if p.Reduce == nil {
		_, err := io.ReadFull(s, p.Data)
		return err
	}
	operands := vector.Grow(&s.operands, len(p.Data))
	if _, err := io.ReadFull(s, operands); err != nil {
		return err
	}
	p.land(0, operands)
	return nil
}
