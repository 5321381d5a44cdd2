package hostfabric

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
)

// A Link is the connection from which a lane is made, with TLS on top. TLS reads
// no byte past the record that it needs, so that a driver can go on with Conn
// itself once both sides have said their last word over TLS.
type Link struct {
	Conn net.Conn
	TLS  *tls.Conn

	carrier *carrier
}

// NewLink puts TLS on conn. side is tls.Client or tls.Server.
func NewLink(conn net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *Link {
	c := &carrier{Conn: conn, stream: &recordReader{Conn: conn}}
	return &Link{Conn: conn, TLS: side(c, config), carrier: c}
}

// Rebind makes TLS continue over stream instead of Conn.
func (l *Link) Rebind(stream io.ReadWriter) { l.carrier.stream = stream }

type carrier struct {
	net.Conn
	stream io.ReadWriter
}

func (c *carrier) Read(p []byte) (int, error)  { return c.stream.Read(p) }
func (c *carrier) Write(p []byte) (int, error) { return c.stream.Write(p) }

// recordReader never reads across the end of a TLS record.
type recordReader struct {
	net.Conn
	header   [5]byte // type, version, length
	inHeader int
	bodyLeft int
}

func (r *recordReader) Read(p []byte) (int, error) {
	if r.bodyLeft > 0 {
		n, err := r.Conn.Read(p[:min(len(p), r.bodyLeft)])
		r.bodyLeft -= n
		return n, err
	}
	n, err := r.Conn.Read(p[:min(len(p), len(r.header)-r.inHeader)])
	if r.inHeader += copy(r.header[r.inHeader:], p[:n]); r.inHeader == len(r.header) {
		r.inHeader, r.bodyLeft = 0, int(binary.BigEndian.Uint16(r.header[3:]))
	}
	return n, err
}
