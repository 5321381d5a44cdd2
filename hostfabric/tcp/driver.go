// Package tcp carries frames over a TCP connection, in the clear or under TLS.
//
// On the wire each frame follows a 32-bit little-endian prefix: its length in
// the low 24 bits and, for a bulk frame, the length of its head in the top 8.
package tcp

import (
	"context"
	"net"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
)

// Kind is the kind of this driver's lanes.
const Kind = "tcp"

// The lanes' nominal costs, as in hostfabric.Info.
const (
	EagerHint = 64 << 10
	Latency   = 10 * time.Microsecond
	Bandwidth = 3 << 30
)

// Driver makes TCP lanes.
type Driver struct{ reactor *socket.Reactor }

// New returns a driver whose sockets reactor watches.
func New(reactor *socket.Reactor) *Driver { return &Driver{reactor} }

// Kind returns "tcp".
func (*Driver) Kind() string { return Kind }

// Listen listens on a host and port.
func (*Driver) Listen(address string) (net.Listener, error) {
	// Sessions have their own heartbeats, and bind a lane to one path on purpose.
	config := net.ListenConfig{KeepAlive: -1, Control: tuneLoopback}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

// Dial connects to a host and port.
func (*Driver) Dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1, Control: tuneLoopback}
	return dialer.DialContext(ctx, "tcp", address)
}

// Open takes over the link's socket.
func (d *Driver) Open(link *hostfabric.Link, options hostfabric.Options) (hostfabric.Lane, error) {
	sock, err := d.reactor.Adopt(link.Conn.(*net.TCPConn), options.Wake)
	if err != nil {
		return nil, err
	}
	return NewLane(sock, link, options), nil
}

const (
	prefixSize = 4
	lengthBits = 24
	chunkSize  = 1 << 20
)

type lane struct {
	info hostfabric.Info
	sock socket.Socket
	sender
	receiver
}

// NewLane returns a lane over any stream socket that continues link.
func NewLane(sock socket.Socket, link *hostfabric.Link, options hostfabric.Options) hostfabric.Lane {
	var s stream = &plainStream{outbox{sock: sock}}
	if options.Encrypt {
		s = newSecureStream(sock, link)
	}
	return &lane{
		info: hostfabric.Info{
			Unusable:  options.Unusable,
			Encrypted: options.Encrypt,
			Coalesce:  true,
			Chunk:     chunkSize,
			EagerHint: EagerHint,
			Latency:   Latency,
			Bandwidth: Bandwidth,
		},
		sock:     sock,
		sender:   sender{stream: s, filler: options.Filler},
		receiver: receiver{stream: s},
	}
}

func (l *lane) Info() hostfabric.Info { return l.info }

func (l *lane) WakeOnRoom() bool {
	l.sock.WakeOnWritable()
	return true
}

func (l *lane) WakeOnArrival() bool {
	// Finding the stream dry costs far less than waking a poller to do so. But a
	// Mover's read also takes in completions, which must be left for a Poll.
	if _, moves := l.sock.(hostfabric.Mover); !moves && !l.dry && l.start == l.end && l.restLeft == 0 {
		l.fill()
	}
	if !l.rest() {
		return false
	}
	l.sock.WakeOnReadable()
	return true
}

func (l *lane) Disarm() {
	if sock, ok := l.sock.(hostfabric.Disarmer); ok {
		sock.Disarm()
	}
}

func (l *lane) Close() error { return l.sock.Close() }
