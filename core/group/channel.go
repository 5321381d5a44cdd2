package group

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group/internal/link"
)

// A channel names a stream. Each pair of a group's members has its own, so there is no crosstalk.
type channel struct {
	Group string
	// From is the job's number for the rank that opened it.
	From int
	// Mail says that it carries From's messages, and not the pair's collectives.
	Mail bool
}

// An arrival is a stream that a peer has opened. It waits for its group, which this rank may have yet to make.
type arrival struct {
	conn  net.Conn
	offer *link.Offer // nil for mail
}

func (a arrival) close() {
	if a.conn.Close(); a.offer != nil {
		a.offer.Close()
	}
}

const maxChannelName = 64 << 10

// openChannel opens a stream to a member. The group's end interrupts it.
func (g *Group) openChannel(ctx context.Context, rank int, mail bool) (net.Conn, error) {
	j, to := g.job, g.members[rank]
	e, err := j.endpoint(ctx, to)
	var conn net.Conn
	if err == nil {
		conn, err = e.OpenStream(ctx, j.claims[to].service())
	}
	if err != nil {
		return nil, err
	}
	g.own(conn)
	name, _ := json.Marshal(channel{Group: g.name, From: j.self.Rank, Mail: mail}) // Its types cannot fail.
	_, err = conn.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(name))), name...))
	return conn, err
}

func (j *job) accept() {
	for {
		conn, err := j.listener.Accept()
		if err != nil {
			return
		}
		if !j.start(func() { j.sort(conn) }) {
			conn.Close()
		}
	}
}

// sort reads which channel a stream is, and leaves it there.
func (j *job) sort(conn net.Conn) {
	defer context.AfterFunc(j.ctx, func() { conn.Close() })()
	a := arrival{conn: conn}
	c, err := readChannel(conn, len(j.claims))
	if err == nil {
		j.adopt(j.peer(c.From), conn.(core.Stream).Endpoint())
		if j.hasClosed(c.Group) {
			err = net.ErrClosed
		} else if !c.Mail {
			a.offer, err = link.Answer(j.node, conn, j.declined(c.From))
		}
	}
	if err != nil || !j.deposit(c, a) {
		a.close()
	}
}

// deposit fails if the group has closed meanwhile, or the channel has a stream.
func (j *job) deposit(c channel, a arrival) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.hasClosedLocked(c.Group) {
		return false
	}
	select {
	case j.arrivalsLocked(c) <- a:
		return true
	default:
		return false
	}
}

var errBadChannel = errors.New("a stream names no channel")

func readChannel(from io.Reader, size int) (c channel, err error) {
	var length uint32
	if err := binary.Read(from, binary.LittleEndian, &length); err != nil || length > maxChannelName {
		return c, errors.Join(errBadChannel, err)
	}
	name := make([]byte, length)
	if _, err = io.ReadFull(from, name); err == nil {
		err = json.Unmarshal(name, &c)
	}
	if err != nil || c.From < 0 || c.From >= size {
		return c, errors.Join(errBadChannel, err)
	}
	return c, nil
}

// declined returns what logs that a link to a rank on this host has no memory of its own.
func (j *job) declined(rank int) func(error) {
	return func(why error) {
		j.config.Logger.Warn("wasmlane: collectives go by a stream, for want of shared memory", "self", j.self.Rank, "peer", rank, "error", why)
	}
}

func (j *job) arrivalsLocked(c channel) chan arrival {
	if j.arrivals[c] == nil {
		j.arrivals[c] = make(chan arrival, 1)
	}
	return j.arrivals[c]
}

// awaitChannel waits for a member to open a stream. The group's end interrupts it.
func (g *Group) awaitChannel(ctx context.Context, rank int, mail bool) (arrival, error) {
	j, p := g.job, g.job.peer(g.members[rank])
	j.mu.Lock()
	arrivals := j.arrivalsLocked(channel{Group: g.name, From: p.rank, Mail: mail})
	j.mu.Unlock()
	asking, stop := context.WithCancel(ctx)
	defer stop()
	closed := make(chan struct{})
	j.start(func() {
		if g.awaitClosing(asking, p.rank) {
			close(closed)
		}
	})
	var tooLate <-chan struct{}
	for lost := p.lost; ; {
		select {
		case a := <-arrivals:
			g.own(a.conn)
			return a, nil
		case <-closed:
			return arrival{}, io.EOF
		case <-lost:
			last, cancel := withPatience(context.Background(), lastWords)
			defer cancel()
			lost, tooLate = nil, last.Done()
		case <-tooLate:
			return arrival{}, p.loss
		case <-ctx.Done():
			return arrival{}, ctx.Err()
		}
	}
}

func (j *job) dropArrivals(unwanted func(channel) bool) {
	var dropped []arrival
	j.mu.Lock()
	for c, arrivals := range j.arrivals {
		if !unwanted(c) {
			continue
		}
		delete(j.arrivals, c)
		select {
		case a := <-arrivals:
			dropped = append(dropped, a)
		default:
		}
	}
	j.mu.Unlock()
	for _, a := range dropped {
		a.close()
	}
}

// own has a stream interrupted when the group ends, and closed with it. Closing
// it at a failure would reach the peer before the news of whose fault that was.
func (g *Group) own(conn net.Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.conns = append(g.conns, conn)
	context.AfterFunc(g.ctx, func() { interrupt(conn) })
}

func interrupt(conn net.Conn) {
	_ = conn.SetDeadline(time.Unix(1, 0)) // It fails only for a stream that is closed.
}
