// Package stream is byte streams in the manner of TCP, many to a session, each
// with a window of its own, so that an unread one stalls no other.
//
// The session's lock guards a protocol's table and its streams' receive sides.
// Lock order: a stream's reading or writing lock, the session's lock, then Listeners.mu.
package stream

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/wasmlane/wasmlane/internal/budget"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// MaxName is the longest name of a listener.
const MaxName = 255

// An Owner is whatever a Protocol stands for in the layer above.
type Owner interface {
	// Addresses names the two nodes.
	Addresses() (local, remote string)
}

// Config is what the protocol takes from its node.
type Config struct {
	Owner     Owner
	Listeners *Listeners
	// Windows bounds how far all streams' windows together grow past their initial size.
	Windows *budget.Budget
	// MaxStreams bounds the streams that the peer has opened and the user has not closed.
	// All bounds those of all sessions.
	MaxStreams int
	All        *budget.Budget
	// Dialler tells the two sides apart: the dialler's streams have odd ids.
	Dialler bool
}

// Protocol is one session's streams.
type Protocol struct {
	config  Config
	session *session.Session

	lastID   uint64
	streams  map[uint64]*Stream
	recent   *Stream
	accepted int
}

// New adds the protocol to s.
func New(s *session.Session, config Config) *Protocol {
	p := &Protocol{config: config, session: s, streams: map[uint64]*Stream{}}
	if config.Dialler {
		p.lastID = 1
	}
	s.Register(p, wire.StreamOpen, wire.StreamOpened, wire.StreamData, wire.StreamCredit, wire.StreamEnd, wire.StreamClose)
	return p
}

// AcceptedLocked counts the open streams that the peer has opened.
func (p *Protocol) AcceptedLocked() int { return p.accepted }

func (p *Protocol) isOurs(id uint64) bool { return id&1 == p.lastID&1 }

// Open opens a stream to the peer's listener with the given name.
func (p *Protocol) Open(ctx context.Context, name string) (*Stream, error) {
	if len(name) > MaxName {
		return nil, fault.NotSent(fault.TooLarge("a listener's name", len(name), MaxName))
	}
	p.session.Lock()
	p.lastID += 2
	s := p.addLocked(p.lastID, name)
	answered := s.writable.Ticket()
	p.session.Unlock()

	err := p.session.Send(ctx, wire.StreamOpen, s.id, nil, []byte(name))
	if err == nil {
		if err = p.session.Wait(ctx, "the peer to accept a stream", answered); err != nil {
			err = fault.Unknown(err)
		} else if refusal := s.writeErr.Load(); refusal != nil && s.limit.Load() == 0 {
			if err = *refusal; !errors.Is(err, fault.ErrRefused) {
				err = fault.Unknown(err)
			}
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (p *Protocol) addLocked(id uint64, name string) *Stream {
	s := &Stream{protocol: p, id: id, name: name, window: initialWindow, granted: initialWindow}
	s.readDeadline.init()
	s.writeDeadline.init()
	p.streams[id] = s
	return s
}

// Receive implements session.Protocol. Frames for a stream that is gone crossed with its Close.
func (p *Protocol) Receive(kind wire.Kind, id uint64, body []byte) error {
	if kind == wire.StreamOpen {
		return p.onOpen(id, body)
	}
	s := p.recent
	if s == nil || s.id != id {
		if s = p.streams[id]; s == nil {
			return nil
		}
		p.recent = s
	}
	fields := wire.Reader{Rest: body}
	switch kind {
	case wire.StreamData:
		return s.onDataLocked(body)
	case wire.StreamOpened:
		if err := wire.Verdict(fields.Word()).Err(); err != nil {
			s.stopWriting(err)
		} else {
			s.raiseLimit(initialWindow)
		}
	case wire.StreamCredit:
		s.raiseLimit(fields.Word())
	case wire.StreamEnd:
		s.endReadingLocked(errEnded)
	default:
		s.endReadingLocked(errEnded)
		s.stopWriting(errPeerClosedStream)
	}
	return nil
}

func (p *Protocol) onOpen(id uint64, name []byte) error {
	if p.isOurs(id) || p.streams[id] != nil || len(name) > MaxName {
		return fault.Violation(fmt.Sprintf("stream %d cannot be opened", id))
	}
	verdict := wire.OverBudget
	if p.accepted < p.config.MaxStreams && p.config.All.Take(1, nil) {
		s := p.addLocked(id, string(name))
		s.limit.Store(initialWindow)
		p.accepted++
		if verdict = p.config.Listeners.offer(s); verdict != wire.Accepted {
			p.removeLocked(s)
		}
	}
	var body [8]byte
	p.session.ControlLocked(wire.StreamOpened, id, wire.AppendWords(body[:0], uint64(verdict)), nil)
	p.session.ReleaseLocked(wire.StreamOpen, len(name))
	return nil
}

func (p *Protocol) removeLocked(s *Stream) {
	delete(p.streams, s.id)
	if p.recent == s {
		p.recent = nil
	}
	if !p.isOurs(s.id) {
		p.accepted--
		p.config.All.Give(1)
	}
	p.config.Windows.Give(int(s.window - initialWindow))
	s.window = initialWindow
}

// End implements session.Protocol. What a stream has received can still be read.
func (p *Protocol) End(cause error) {
	for _, s := range p.streams {
		s.endReadingLocked(cause)
		s.stopWriting(cause)
		p.removeLocked(s)
	}
}

// An Addr is one end of a stream: a node, and the listener's name.
type Addr struct{ Node, Name string }

// Network returns "wasmlane".
func (Addr) Network() string { return "wasmlane" }

func (a Addr) String() string { return a.Node + "/" + a.Name }

var _ net.Conn = (*Stream)(nil)
