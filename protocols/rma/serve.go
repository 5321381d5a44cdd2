package rma

import (
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// A server answers one peer's requests. The session is locked in all that it does.
type server struct {
	registry  *Registry
	session   *session.Session
	transfers *rendezvous.Transfers
}

func (*server) End(error) {}

func (s *server) Receive(kind wire.Kind, id uint64, body []byte) error {
	fields := wire.Reader{Rest: body}
	if kind == wire.PutOffer {
		return s.putLarge(&fields, len(body))
	}
	secret := readToken(&fields)
	var values [3]uint64
	var err error
	switch kind {
	case wire.Put:
		offset := fields.Word()
		if !fields.Short {
			err = s.access(secret, Write, offset, uint64(len(fields.Rest)), func(data []byte) { copy(data, fields.Rest) })
		}
	case wire.Get, wire.GetLarge:
		offset, length := fields.Word(), fields.Word()
		if fields.Short || kind == wire.Get && length > wire.MaxInlineGet {
			return fault.Violation("a malformed get")
		}
		if err = s.get(kind, id, secret, offset, length, len(body)); err == nil {
			return nil
		}
	case wire.Atomic:
		offset, form := fields.Word(), fields.Word()
		change := Change{Operator: Operator(form), Width: int(form >> 8), Operand: fields.Word(), Comparand: fields.Word()}
		if fields.Short || change.Operator >= operators || change.Width != 4 && change.Width != 8 {
			return fault.Violation("a malformed atomic")
		}
		if refusal := s.access(secret, Atomics, offset, uint64(change.Width), func(word []byte) { values[0], err = change.apply(word) }); refusal != nil {
			err = refusal
		}
	case wire.Expose:
		if lane := fields.Word(); !fields.Short {
			s.expose(id, secret, lane, len(body))
			return nil
		}
	default:
		values, err = s.share(secret)
	}
	if fields.Short {
		return fault.Violation("a request is cut short")
	}
	s.answer(kind, id, len(body), values, err)
	return nil
}

func (s *server) answer(kind wire.Kind, id uint64, bodyLength int, values [3]uint64, err error) {
	var result [32]byte
	s.session.ControlLocked(wire.Result, id, wire.AppendWords(result[:0], uint64(wire.VerdictOf(err)), values[0], values[1], values[2]), nil)
	s.session.ReleaseLocked(kind, bodyLength)
}

func (s *server) access(secret token, need Rights, offset, length uint64, use func(data []byte)) error {
	region, data, err := s.registry.open(secret, need, offset, length)
	if err == nil {
		use(data)
		region.mu.RUnlock()
	}
	return err
}

func (s *server) get(kind wire.Kind, id uint64, secret token, offset, length uint64, bodyLength int) error {
	if kind == wire.Get {
		err := s.access(secret, Read, offset, length, func(data []byte) { s.session.ControlLocked(wire.GetData, id, nil, data) })
		if err == nil {
			s.session.ReleaseLocked(kind, bodyLength)
		}
		return err
	}
	t := &transfer{server: s, kind: kind, bodyLength: bodyLength}
	data, err := t.begin(secret, Read, offset, length)
	if err != nil {
		return err
	}
	if t.sink.Descriptor, err = s.transfers.OfferLocked(sdk.OpGet, rendezvous.One(data), t.TransferredLocked); err != nil {
		t.region.untrack(t)
		return err
	}
	var head [rendezvous.DescriptorSize]byte
	s.session.ControlLocked(wire.GetOffer, id, t.sink.Append(head[:0]), nil)
	return nil
}

func (s *server) putLarge(fields *wire.Reader, bodyLength int) error {
	descriptor, err := rendezvous.ReadDescriptor(fields)
	secret, offset := readToken(fields), fields.Word()
	if err != nil || fields.Short {
		return fault.Violation("a malformed put")
	}
	t := &transfer{server: s, kind: wire.PutOffer, bodyLength: bodyLength}
	if err := s.transfers.ExpectLocked(&t.sink, descriptor, t); err != nil {
		return err
	}
	data, err := t.begin(secret, Write, offset, uint64(descriptor.Size))
	if err != nil {
		t.sink.DeclineLocked(wire.VerdictOf(err))
		s.session.ReleaseLocked(wire.PutOffer, bodyLength)
		return nil
	}
	t.sink.PullLocked(rendezvous.One(data))
	return nil
}

// share passes a region's memory to the peer, if the key and the lanes allow it.
// The values are the file's id, which is zero if not, and the key's true size and rights.
func (s *server) share(secret token) (values [3]uint64, err error) {
	err = s.access(secret, Read, 0, 0, func([]byte) {
		g, _ := s.registry.find(secret)
		if !g.key.mappable {
			return
		}
		file := g.region.memory.File
		if g.key.rights&Write == 0 {
			readOnly, err := g.region.memory.ReadOnly()
			if err != nil {
				return
			}
			defer readOnly.Close()
			file = readOnly
		}
		values = [3]uint64{s.session.ShareLocked(file), uint64(g.key.size), uint64(g.key.rights)}
	})
	return values, err
}

// A transfer is a large put or get under way at the region's owner.
type transfer struct {
	server     *server
	region     *Region
	kind       wire.Kind
	bodyLength int
	// For a get, only the sink's Descriptor is used.
	sink  rendezvous.Sink
	ended bool
}

func (t *transfer) begin(secret token, need Rights, offset, length uint64) ([]byte, error) {
	region, data, err := t.server.registry.open(secret, need, offset, length)
	if err != nil {
		return nil, err
	}
	region.mu.RUnlock()
	if t.region = region; !region.track(t) {
		return nil, fault.ErrBadKey
	}
	return data, nil
}

// TransferredLocked implements rendezvous.Receiver.
func (t *transfer) TransferredLocked(error) {
	t.ended = true
	t.region.untrack(t)
	t.server.session.ReleaseLocked(t.kind, t.bodyLength)
}

func (t *transfer) abort() {
	s := t.server
	s.session.Lock()
	defer s.session.Unlock()
	switch {
	case t.ended:
	case t.kind == wire.PutOffer:
		t.sink.DeclineLocked(wire.BadKey)
		t.TransferredLocked(nil)
	default:
		s.transfers.AbortLocked(t.sink.ID, fault.ErrBadKey)
	}
}
