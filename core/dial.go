package core

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/errlog"
	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/handshake"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// Dial opens an endpoint to the node that listens on address, a host and port.
// It is usable at once; further lanes, such as shared memory, join by themselves.
//
// Failures that may pass are retried as the policy says. The built-in one goes
// on until ctx's deadline, or for a few seconds if there is none.
func (n *Node) Dial(ctx context.Context, address string) (*Endpoint, error) {
	address = strings.TrimSpace(address)
	subject := errlog.Subject{Op: "dial", Peer: fault.Printable(address)}
	ctx, release := closingWith(ctx, n.ctx)
	defer release()

	e, err := n.dial(ctx, subject, address)
	if err == nil {
		err = e.awaitPlan(ctx)
	}
	if err != nil {
		return nil, describe(subject, fault.NotSent(fault.Cause(err)))
	}
	return e, nil
}

func checkAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf(`bad address: %w; give a host and port, such as "127.0.0.1:7400"`, err)
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return fmt.Errorf("bad address: the port %q is not a number from 1 to 65535", port)
	}
	return nil
}

func (n *Node) dial(ctx context.Context, subject errlog.Subject, address string) (*Endpoint, error) {
	if err := checkAddress(address); err != nil {
		return nil, WithClass(Permanent, err)
	}
	// Every attempt names the same session, in case the listener made it and only its answer was lost.
	hello := handshake.Hello{Terms: n.terms, Session: rand.Text()}
	attempts := retries{node: n, input: sdk.RetryInput{Target: sdk.TargetDial, Address: address}}
	var last error
	for {
		hello.Lane++
		link, welcome, err := n.call(ctx, n.network, address, n.clientTLS(address), hello)
		if err == nil {
			if last != nil {
				n.errors.Recover(subject)
			}
			return n.adopt(address, hello, link, welcome)
		}
		if cause := whyOver(ctx); cause != nil {
			return nil, withLastFailure(cause, last)
		}
		if last = err; !errlog.Expected(ctx, err) {
			n.report(nil, subject, err)
		}
		if attempts.wait(ctx, err, 0) == sdk.GiveUp {
			if cause := whyOver(ctx); cause != nil {
				return nil, withLastFailure(cause, last)
			}
			return nil, attempts.explain(err)
		}
	}
}

func withLastFailure(cause, last error) error {
	if last == nil {
		return fmt.Errorf("%w before the peer answered", cause)
	}
	return fmt.Errorf("%w; the last failure was: %w", cause, fault.Cause(last))
}

var (
	errStranger  = errors.New("another process answers at its address")
	errForgotten = errors.New("it has ended the session")
)

// call connects and shakes hands.
func (n *Node) call(ctx context.Context, driver hostfabric.Driver, address string, config *tls.Config, hello handshake.Hello,
) (*hostfabric.Link, *handshake.Welcome, error) {
	timeout := handshakeTimeout
	if hello.To != "" {
		// A link that was silent when this attempt began may be back for the next.
		timeout = min(timeout, max(n.config.LaneTimeout, time.Second))
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := driver.Dial(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	unwatch := context.AfterFunc(ctx, func() { conn.Close() })
	link := hostfabric.NewLink(conn, tls.Client, config)
	hello.Kind, hello.Route = driver.Kind(), describeRoute(conn.LocalAddr(), conn.RemoteAddr())
	var welcome handshake.Welcome
	// A peer that rejects our certificate may hang up before the write. Its reason can still be read.
	_ = handshake.Write(link.TLS, &hello)
	err = handshake.Read(link.TLS, &welcome)
	switch {
	case !unwatch():
		err = fmt.Errorf("connected, but got no answer to the handshake in %v", timeout)
	case err != nil:
		err = n.explainHandshake(err)
	default:
		if err = refusalIn(&welcome); err == nil {
			err = conn.SetDeadline(time.Now().Add(handshakeTimeout))
		}
	}
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return link, &welcome, nil
}

func refusalIn(welcome *handshake.Welcome) error {
	switch {
	case welcome.Version != wire.Version:
		return versionMismatch(welcome.Version)
	case welcome.Refusal == "":
		return nil
	case welcome.Refusal == handshake.Stranger:
		return errStranger
	case welcome.Refusal == handshake.Forgotten:
		return errForgotten
	default:
		return fault.Refused(errors.New("the peer takes no more endpoints for now"))
	}
}

// adopt makes the endpoint for a first contact, and starts on each of its paths.
func (n *Node) adopt(address string, hello handshake.Hello, link *hostfabric.Link, welcome *handshake.Welcome) (*Endpoint, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closing {
		link.Conn.Close()
		return nil, net.ErrClosed
	}
	e := n.newEndpointLocked(contact{terms: welcome.Terms, secret: hello.Session, address: address, direct: welcome.Direct, link: link, dialled: true})
	e.lastLane.Store(hello.Lane)
	n.goroutines.Go(func() { e.keepAll(link, welcome) })
	return e, nil
}

// awaitPlan waits until the endpoint has a lane to send on.
func (e *Endpoint) awaitPlan(ctx context.Context) error {
	select {
	case <-e.planned:
		return nil
	case <-e.session.Done():
		select {
		case <-e.planned:
			return nil
		default:
			return e.session.Err()
		}
	case <-ctx.Done():
		e.session.End(net.ErrClosed)
		e.tags.Discard()
		return fmt.Errorf("%w before any lane worked%s", context.Cause(ctx), e.laneReasons())
	}
}
