package core

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/shm"
	"github.com/wasmlane/wasmlane/hostfabric/verbs"
	"github.com/wasmlane/wasmlane/internal/clock"
	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/protocols/handshake"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

const (
	handshakeTimeout = 10 * time.Second
	acceptPause      = 50 * time.Millisecond
)

type listener struct {
	net.Listener
	driver hostfabric.Driver
}

// Listen accepts peers on a TCP address, such as "127.0.0.1:7400" or ":0", and
// returns the address that it bound. Peers are offered a lane on each interface
// that the node's listeners cover, and shared memory if they run on this host.
func (n *Node) Listen(address string) (string, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	bound, err := n.listenLocked(n.network, strings.TrimSpace(address))
	if err != nil {
		return "", &Error{Op: "listen", Err: err}
	}
	if n.local != nil && !slices.ContainsFunc(n.listeners, func(l listener) bool { return l.driver == n.local }) {
		n.localFailure = ""
		if _, err := n.listenLocked(n.local, n.config.SocketDir); err != nil {
			n.localFailure = err.Error()
			n.report(nil, errlog.Subject{Op: "listen", Lane: shm.Kind}, err)
		}
	}
	return bound, nil
}

func (n *Node) listenLocked(driver hostfabric.Driver, address string) (string, error) {
	if n.closing {
		return "", net.ErrClosed
	}
	if address == "" && driver == n.network {
		// The net package would take it to mean every interface.
		return "", errors.New(`the address is empty: give a host and port, such as "127.0.0.1:7400"`)
	}
	socket, err := driver.Listen(address)
	if err != nil {
		return "", err
	}
	l := listener{socket, driver}
	n.listeners = append(n.listeners, l)
	n.goroutines.Go(func() { n.acceptAll(l) })
	return l.Addr().String(), nil
}

func (n *Node) acceptAll(l listener) {
	subject, failing := errlog.Subject{Op: "accept", Lane: l.driver.Kind()}, false
	for {
		conn, err := l.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Descriptors or memory have run out. The kernel's queue holds the peers meanwhile.
			n.report(nil, subject, err)
			failing = true
			clock.Sleep(n.ctx, acceptPause)
			continue
		case failing:
			n.errors.Recover(subject)
			failing = false
		}
		n.lobby.enter(conn, n.config.Limits.Handshakes)
		n.goroutines.Go(func() { n.serve(l.driver, conn) })
	}
}

// serve makes a lane of an incoming connection, and follows it until it fails.
func (n *Node) serve(driver hostfabric.Driver, conn net.Conn) {
	from, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	unwatch := context.AfterFunc(n.ctx, func() { conn.Close() })
	c, err := n.greet(driver, conn)
	unwatch()
	if n.lobby.leave(conn) && err != nil {
		err = errCrowdedOut
	}
	if err == nil {
		_ = c.follow() // It has reported the failure. The dialler connects again.
		return
	}
	conn.Close()
	// A peer that hangs up on a further lane has usually just closed its endpoint.
	err = n.explainHandshake(err)
	if n.ctx.Err() == nil && !errors.Is(err, errTurnedAway) && (driver != n.local || ClassOf(err) == Permanent) {
		n.report(nil, errlog.Subject{Op: "handshake", Peer: from}, err)
	}
}

var errTurnedAway = errors.New("the peer asked for a session that is not here")

func (n *Node) greet(driver hostfabric.Driver, conn net.Conn) (*connection, error) {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return nil, err
	}
	link := hostfabric.NewLink(conn, tls.Server, n.lobby.attend(conn, n.tls))
	var hello handshake.Hello
	if err := handshake.Read(link.TLS, &hello); err != nil {
		return nil, err
	}
	if driver == n.network && hello.Kind == verbs.Kind && n.rdma != nil {
		driver = n.rdma.Driver(hello.Path, n.network)
	}
	welcome := handshake.Welcome{Terms: n.terms, Direct: n.isDirect(conn, &hello)}
	welcome.Encrypt = mustEncrypt(n.config.Encryption, welcome.Direct) || mustEncrypt(Encryption(hello.Encryption), welcome.Direct)
	e, refusal, err := n.admit(driver, link, &hello, welcome.Direct)
	if welcome.Refusal = refusal; err == nil && hello.To == "" {
		welcome.Offers = append(n.offers(conn), n.verbsOffers(hello.Lanes)...)
	}
	if writeErr := handshake.Write(link.TLS, &welcome); err != nil || writeErr != nil {
		return nil, errors.Join(err, writeErr)
	}
	return e.connect(e.path(hello.Path, driver.Kind()), hello.Lane, driver, link, welcome.Encrypt)
}

// admit finds or makes the endpoint that a Hello asks for.
func (n *Node) admit(driver hostfabric.Driver, link *hostfabric.Link, hello *handshake.Hello, direct bool) (*Endpoint, handshake.Refusal, error) {
	switch {
	case hello.Version != wire.Version:
		return nil, handshake.WrongVersion, versionMismatch(hello.Version)
	case hello.To != "" && hello.To != n.terms.Incarnation, hello.Kind != driver.Kind():
		return nil, handshake.Stranger, errTurnedAway
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	e := n.accepted[hello.Session]
	switch {
	case e != nil && e.peer.Incarnation == hello.Incarnation && e.session.Err() == nil:
		return e, "", nil
	case e != nil || hello.To != "" || driver != n.network:
		return nil, handshake.Forgotten, errTurnedAway
	case n.closing:
		return nil, handshake.Busy, errTurnedAway
	case len(n.accepted) >= n.config.Limits.Endpoints:
		return nil, handshake.Busy, fmt.Errorf("%w: Limits.Endpoints is %d", ErrBudget, n.config.Limits.Endpoints)
	}
	e = n.newEndpointLocked(contact{terms: hello.Terms, secret: hello.Session, address: link.Conn.RemoteAddr().String(), direct: direct, link: link})
	n.accepted[hello.Session] = e
	return e, "", nil
}

func versionMismatch(theirs int) error {
	return fmt.Errorf("%w: this node speaks version %d and the peer version %d", ErrVersion, wire.Version, theirs)
}

// isDirect reports whether conn is a loopback connection with both ends in the
// two nodes. Through a relay or a tunnel, loopback may lead off the host.
func (n *Node) isDirect(conn net.Conn, hello *handshake.Hello) bool {
	remote, ok := conn.RemoteAddr().(*net.TCPAddr)
	return ok && remote.IP.IsLoopback() && hello.Host == n.terms.Host && hello.Route == describeRoute(remote, conn.LocalAddr())
}

func describeRoute(from, to net.Addr) string { return from.String() + " " + to.String() }

func mustEncrypt(setting Encryption, direct bool) bool {
	return setting != EncryptNever && (setting != EncryptRemote || !direct)
}

// offers lists the further lanes for a peer who came by via.
func (n *Node) offers(via net.Conn) []hostfabric.Offer {
	n.mu.Lock()
	listeners, localFailure := n.listeners, n.localFailure
	n.mu.Unlock()
	var offers []hostfabric.Offer
	if localFailure != "" {
		offers = append(offers, hostfabric.Offer{Kind: shm.Kind, Path: shm.Kind, Reason: localFailure})
	}
	taken := []string{n.network.Name(via)}
	for _, l := range listeners {
		for _, offer := range l.driver.Offers(l.Addr(), via) {
			if !slices.Contains(taken, offer.Path) {
				offers, taken = append(offers, offer), append(taken, offer.Path)
			}
		}
	}
	return offers
}
