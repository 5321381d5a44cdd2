package shm

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
	"github.com/wasmlane/wasmlane/internal/budget"
	"github.com/wasmlane/wasmlane/internal/cpu"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/sharedmem"
)

// Driver makes shared-memory lanes.
type Driver struct {
	reactor *socket.Reactor
	// surplus is the part of memory that may go to rings past usualRing.
	memory, surplus *budget.Budget
}

// surplusShare is small because rings never shrink, and a core that writes to many outgrows its cache anyway.
const surplusShare = 128

// New returns a driver whose rings count against memory.
func New(reactor *socket.Reactor, memory *budget.Budget) hostfabric.Driver {
	return &Driver{reactor, memory, budget.New(memory.Limit() / surplusShare)}
}

// Kind returns "shm".
func (*Driver) Kind() string { return Kind }

// Name returns "shm": an endpoint has one such lane.
func (*Driver) Name(net.Conn) string { return Kind }

// Offers returns the listener's socket.
func (*Driver) Offers(listener net.Addr, _ net.Conn) []hostfabric.Offer {
	return []hostfabric.Offer{{Kind: Kind, Path: Kind, Addresses: []string{listener.String()}}}
}

// Dial connects to a peer's socket.
func (*Driver) Dial(ctx context.Context, address string) (net.Conn, error) {
	var dialer net.Dialer
	return dialer.DialContext(ctx, "unix", address)
}

// Open swaps rings with the peer. If either side cannot make or map one, both
// get a lane that is Unusable and says why.
func (d *Driver) Open(link *hostfabric.Link, options hostfabric.Options) (hostfabric.Lane, error) {
	conn := link.Conn.(*net.UnixConn)
	rings := ringPair{memory: d.memory, surplus: d.surplus}
	reason, err := rings.exchange(conn, options.Unusable)
	if err == nil {
		reason, err = agree(link.TLS, reason)
	}
	var bell *doorbell
	if err == nil {
		bell, err = newDoorbell(d.reactor, conn, options.Wake)
	}
	if err != nil || reason != "" {
		rings.free()
		if err != nil {
			// The peer may have its lane by now, and must not take our hang-up for death.
			_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
			_, _ = conn.Write(farewellByte)
			return nil, err
		}
		return lifeline{bell, reason}, nil
	}
	return &lane{
		bell: bell,
		free: rings.free,
		out:  producer{ring: ringIn(rings.out.Bytes), active: smallRing, now: cpu.Now, pages: &rings},
		in:   consumer{ring: ringIn(rings.in.Bytes)},
	}, nil
}

type ringPair struct {
	memory, surplus *budget.Budget
	// charged is taken from memory, and extra from both.
	charged, extra int
	out, in        *sharedmem.Memory
}

// exchange sends our ring and maps the peer's. It returns a reason if this
// side will have no rings, and an error if the connection failed.
func (p *ringPair) exchange(conn *net.UnixConn, reason string) (string, error) {
	var rights []byte
	if reason == "" {
		if err := p.create(); err != nil {
			reason = "cannot create shared memory: " + err.Error()
		} else {
			defer p.out.CloseFile()
			rights = unix.UnixRights(int(p.out.File.Fd()))
		}
	}
	if _, _, err := conn.WriteMsgUnix(ringByte, rights, nil); err != nil {
		return "", err
	}
	ancillary := make([]byte, unix.CmsgSpace(4))
	_, n, flags, _, err := conn.ReadMsgUnix(make([]byte, 1), ancillary)
	if err != nil {
		return "", err
	}
	files := filesIn(ancillary[:n])
	for _, file := range files {
		defer file.Close()
	}
	switch {
	case reason != "":
	case flags&unix.MSG_CTRUNC != 0:
		reason = "cannot receive shared memory: " + unix.EMFILE.Error()
	case len(files) > 0:
		reason = p.adopt(files[0])
	default:
		reason = peerDeclined
	}
	return reason, nil
}

func (p *ringPair) create() (err error) {
	const both = 2 * (controlSize + usualRing)
	if !p.memory.Take(both, nil) {
		return fmt.Errorf("%w: all %d bytes of Limits.SharedMemory are in use", fault.ErrBudget, p.memory.Limit())
	}
	p.charged = both
	p.out, err = sharedmem.New(mappingSize, controlSize+smallRing)
	return err
}

// adopt maps the peer's ring, or returns why not.
func (p *ringPair) adopt(file *os.File) (reason string) {
	info, err := file.Stat()
	if err == nil && info.Size() != mappingSize {
		return "the two releases have rings of different sizes"
	}
	if p.in, err = sharedmem.Map(file, mappingSize, true); err != nil {
		return "cannot map shared memory: " + err.Error()
	}
	return ""
}

func (p *ringPair) grow(size uint64) error { return p.out.Populate(controlSize + int(size)) }

func (p *ringPair) enlarge(size uint64) bool {
	if !p.surplus.Take(usualRing, nil) {
		return false
	}
	if p.memory.Take(usualRing, nil) {
		if p.grow(size+usualRing) == nil {
			p.extra += usualRing
			return true
		}
		p.memory.Give(usualRing)
	}
	p.surplus.Give(usualRing)
	return false
}

func (p *ringPair) free() {
	p.out.Release()
	p.in.Release()
	p.memory.Give(p.charged + p.extra)
	p.surplus.Give(p.extra)
}

const peerDeclined = "the peer sent no shared memory"

// agree tells the peer our reason to have no rings, if any, and returns the more telling of the two.
func agree(secure io.ReadWriter, ours string) (string, error) {
	var text [256]byte
	text[0] = byte(copy(text[1:], ours))
	if _, err := secure.Write(text[:]); err != nil {
		return "", err
	}
	if _, err := io.ReadFull(secure, text[:]); err != nil {
		return "", err
	}
	if theirs := string(text[1:][:text[0]]); theirs != "" && (ours == "" || ours == peerDeclined) {
		return "at the peer: " + fault.Printable(theirs), nil
	}
	return ours, nil
}
