package link

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/internal/sharing"
)

// A link is set up in three steps. The opener says whether it could map memory.
// If so, the other rank offers the key of a region, and the opener says whether it has mapped it.

// Open makes a link of a stream that this rank has opened. The peer calls Answer.
// Memory that cannot be shared is no error: declined hears why, and pieces go by the stream.
func Open(ctx context.Context, conn net.Conn, manner *Manner, declined func(error)) (Link, error) {
	endpoint := conn.(core.Stream).Endpoint()
	share := sharing.Of(conn).SharesMemory(ctx)
	if err := writeFlag(conn, share); err != nil || !share {
		return &streamed{Conn: conn}, err
	}
	if offered, err := readFlag(conn); err != nil || !offered {
		return &streamed{Conn: conn}, err
	}
	var key core.Key
	marshalled, _ := key.MarshalBinary() // for its length
	if _, err := io.ReadFull(conn, marshalled); err != nil {
		return nil, err
	}
	if key.UnmarshalBinary(marshalled) != nil {
		return nil, errBadAnswer
	}
	view, err := endpoint.Map(ctx, key)
	if err != nil {
		if errors.Is(err, core.ErrNotMapped) {
			declined(err)
		}
		return &streamed{Conn: conn}, writeFlag(conn, false)
	}
	if err = errBadAnswer; len(view.Bytes()) == regionSize && view.Writable() {
		err = writeFlag(conn, true)
	}
	if err != nil {
		view.Close()
		return nil, err
	}
	return newShared(conn.(core.Stream), view, view.Bytes(), 0, manner), nil
}

// An Offer is a link that the peer has opened, and that this rank has yet to use.
type Offer struct {
	conn   net.Conn
	region *core.Region // nil if none was offered
}

// Answer lets the peer's Open return.
func Answer(node *core.Node, conn net.Conn, declined func(error)) (*Offer, error) {
	o := &Offer{conn: conn}
	share, err := readFlag(conn)
	if err != nil || !share {
		return o, err
	}
	if o.region, err = node.Alloc(regionSize); err != nil {
		declined(err)
		return o, writeFlag(conn, false)
	}
	answer, _ := o.region.Key(core.CanAll).AppendBinary([]byte{1}) // It never fails.
	if _, err = conn.Write(answer); err != nil {
		o.withdraw()
	}
	return o, err
}

// Accept returns the link, which owns what the offer held.
func (o *Offer) Accept(manner *Manner) (Link, error) {
	if o.region == nil {
		return &streamed{Conn: o.conn}, nil
	}
	mapped, err := readFlag(o.conn)
	if err != nil || !mapped {
		o.withdraw()
		return &streamed{Conn: o.conn}, err
	}
	return newShared(o.conn.(core.Stream), o.region, o.region.Bytes(), 1, manner), nil
}

// Close drops an offer that was not accepted.
func (o *Offer) Close() error {
	o.withdraw()
	return o.conn.Close()
}

func (o *Offer) withdraw() {
	if o.region != nil {
		o.region.Close()
		o.region = nil
	}
}

func writeFlag(conn net.Conn, flag bool) error {
	var data [1]byte
	if flag {
		data[0] = 1
	}
	_, err := conn.Write(data[:])
	return err
}

func readFlag(conn net.Conn) (bool, error) {
	var data [1]byte
	_, err := io.ReadFull(conn, data[:])
	return data[0] != 0, err
}
