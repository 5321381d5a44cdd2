// Package fabrictest is the conformance suite that every driver passes.
package fabrictest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
)

const patience = 20 * time.Second

// An End is one side of a lane, with blocking helpers that sleep only as the
// contract allows. A lost wake therefore shows as a timeout.
type End struct {
	hostfabric.Lane
	t      testing.TB
	wakes  chan struct{}
	batch  [8]hostfabric.Arrival
	unread []hostfabric.Arrival
	closed bool
}

// Connect returns both ends of a new lane, which are closed when the test ends.
func Connect(t testing.TB, driver hostfabric.Driver, address string, options hostfabric.Options) (dialler, listener *End) {
	t.Helper()
	l, err := driver.Listen(address)
	must(t, err)
	defer l.Close()
	config := throwawayTLS(t)
	open := func(link *hostfabric.Link) (*End, error) {
		end := &End{t: t, wakes: make(chan struct{}, 1)}
		options := options
		options.Wake = func() {
			select {
			case end.wakes <- struct{}{}:
			default:
			}
		}
		err := link.TLS.Handshake()
		if err == nil {
			end.Lane, err = driver.Open(link, options)
		}
		return end, err
	}
	accepted := make(chan error)
	go func() {
		conn, err := l.Accept()
		if err == nil {
			listener, err = open(hostfabric.NewLink(conn, tls.Server, config))
		}
		accepted <- err
	}()
	conn, err := driver.Dial(t.Context(), l.Addr().String())
	must(t, err)
	dialler, err = open(hostfabric.NewLink(conn, tls.Client, config))
	must(t, errors.Join(err, <-accepted))
	t.Cleanup(dialler.Hangup)
	t.Cleanup(listener.Hangup)
	return dialler, listener
}

func throwawayTLS(t testing.TB) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	return &tls.Config{
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		InsecureSkipVerify:     true,
		SessionTicketsDisabled: true,
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Hangup closes the lane, once.
func (e *End) Hangup() {
	if !e.closed {
		e.closed = true
		must(e.t, e.Close())
	}
}

var errNoWake = errors.New("the lane never woke its user")

func (e *End) sleep(armed bool) error {
	if !armed {
		return nil
	}
	select {
	case <-e.wakes:
		return nil
	case <-time.After(patience):
		return errNoWake
	}
}

// Send posts all of frames, and pushes out whatever the lane holds.
func (e *End) Send(frames ...hostfabric.Frame) error {
	for {
		n, err := e.Post(frames, false)
		if !errors.Is(err, hostfabric.ErrFull) {
			return err
		}
		frames = frames[n:]
		if err := e.sleep(e.WakeOnRoom()); err != nil {
			return err
		}
	}
}

// Next returns the next arrival as it lies in the lane.
func (e *End) Next() (hostfabric.Arrival, error) {
	for len(e.unread) == 0 {
		n, err := e.Poll(e.batch[:])
		if e.unread = e.batch[:n]; n == 0 && err == nil {
			err = e.sleep(e.WakeOnArrival())
		}
		if err != nil {
			return hostfabric.Arrival{}, err
		}
	}
	arrival := e.unread[0]
	e.unread = e.unread[1:]
	return arrival, nil
}

// Receive returns a copy of the next frame, whole.
func (e *End) Receive() ([]byte, error) {
	arrival, err := e.Next()
	frame := make([]byte, len(arrival.Data)+arrival.Rest)
	for have := copy(frame, arrival.Data); err == nil && have < len(frame); {
		var n int
		if n, err = e.ReadRest(frame[have:]); n == 0 && err == nil {
			err = e.sleep(e.WakeOnArrival())
		}
		have += n
	}
	return frame, err
}
