package core

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"
)

var streamOperations = []operation{
	{name: "stream", huge: true, prepare: func(w *worker) step {
		near, far := streamPair(w.t, w.pair)
		context.AfterFunc(w.ctx, func() { _ = errors.Join(near.Close(), far.Close()) })
		return func(size int) error {
			near, far := near, far
			if w.seed%2 == 0 {
				near, far = far, near
			}
			data, room := w.fresh(size), w.blank(size)
			return same(w.inFlight(func() error {
				written := inBackground(func() error { _, err := near.Write(data); return err })
				_, err := io.ReadFull(far, room)
				return errors.Join(err, <-written)
			}), room, data)
		}
	}},
	{name: "stream opened and closed", prepare: func(w *worker) step {
		name := string(seedHeader(w.id))
		l := listenStream(w.t, w.server, name)
		return func(size int) error {
			data := w.fresh(size)
			return w.inFlight(func() error {
				near, err := w.out.OpenStream(w.ctx, name)
				if err != nil {
					return err
				}
				written := inBackground(func() error { _, err := near.Write(data); return errors.Join(err, near.Close()) })
				far, err := l.Accept()
				if err != nil {
					return err
				}
				got, err := io.ReadAll(far)
				return same(errors.Join(err, far.Close(), <-written), got, data)
			})
		}
	}},
}

func listenStream(t *testing.T, n *Node, name string) net.Listener {
	t.Helper()
	l, err := n.ListenStream(name)
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func streamPair(t *testing.T, p pair) (near, far Stream) {
	t.Helper()
	l := listenStream(t, p.server, "pair")
	defer l.Close()
	opened, err := p.out.OpenStream(soon(t), "pair")
	must(t, err)
	accepted, err := l.Accept()
	must(t, err)
	return opened.(Stream), accepted.(Stream)
}

func TestStreamIsANetConn(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
			near, far := streamPair(t, p)
			return near, far, func() { near.Close(); far.Close() }, nil
		})
	})
}

func TestHalfClosedStreamStillReads(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		near, far := streamPair(t, p)
		if near.Endpoint() != p.out || far.Endpoint() != p.in || near.LocalAddr().String() != "client/pair" {
			t.Fatalf("the stream is %v to %v", near.LocalAddr(), near.RemoteAddr())
		}
		answered := inBackground(func() error {
			request, err := io.ReadAll(far)
			if err == nil {
				_, err = far.Write(request)
			}
			return errors.Join(err, far.Close())
		})
		_, err := near.Write(payload(1, largeSize))
		must(t, errors.Join(err, near.CloseWrite()))
		_, err = near.Write([]byte("late"))
		wantError(t, err, "CloseWrite", syscall.EPIPE)
		got, err := io.ReadAll(near)
		must(t, same(errors.Join(err, receive(t, answered)), got, payload(1, largeSize)))
		must(t, near.Close())
		wantError(t, near.Close(), "close", net.ErrClosed)
		wantError(t, near.CloseWrite(), "close", net.ErrClosed)
	})
}

func TestUnreadStreamStallsNothingElse(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		near, far := streamPair(t, p)
		data := payload(1, 16<<20)
		written := inBackground(func() error { _, err := near.Write(data); return errors.Join(err, near.Close()) })
		eventually(t, "the writer to stall", func() bool { return waitingFor(p.out, 10*time.Millisecond) == 1 })
		if received := bytesReceived(p.in); received > 128<<10 {
			t.Fatalf("%d bytes wait for the reader", received)
		}
		wantUnharmed(t, p)
		for _, op := range []operation{streamOperations[0], callOperations[0]} {
			must(t, op.prepare(&worker{pair: p, t: t, ctx: soon(t)})(largeSize))
		}
		got, err := io.ReadAll(far)
		must(t, same(errors.Join(err, receive(t, written)), got, data))
	})
}

func TestStreamEndsReachTheOtherSide(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "tcp")
	near, far := streamPair(t, p)
	written := inBackground(func() error { _, err := near.Write(payload(1, largeSize)); return err })
	must(t, far.Close())
	wantError(t, receive(t, written), "peer closed the stream", syscall.EPIPE)

	// A stream that is cut short must not look complete.
	near, far = streamPair(t, p)
	_, err := near.Write(payload(1, 1000))
	must(t, errors.Join(err, p.out.Close()))
	got, err := io.ReadAll(far)
	wantError(t, err, "read", ErrPeerClosed)
	must(t, same(nil, got, payload(1, 1000)))
	_, err = near.Read(got)
	wantError(t, err, "read", net.ErrClosed)
}

func TestStreamDeadlineErrorsAreTimeouts(t *testing.T) {
	t.Parallel()
	near, _ := streamPair(t, pairOn(t, "tcp"))
	must(t, near.SetDeadline(time.Now().Add(5*time.Millisecond)))
	_, err := near.Write(payload(1, largeSize))
	wantError(t, err, "write", os.ErrDeadlineExceeded)
	if _, err = near.Read(make([]byte, 1)); !os.IsTimeout(err) {
		t.Fatalf("got %v", err)
	}
}

func TestStreamsThatCannotBeOpened(t *testing.T) {
	t.Parallel()
	p := connect(t, Config{}, Config{Limits: Limits{Streams: 2}})
	open := func(name string) error { _, err := p.out.OpenStream(soon(t), name); return err }
	wantError(t, open("nobody"), `"nobody"`, ErrRefused, ErrNoListener)
	wantError(t, open(strings.Repeat("x", 256)), "name", ErrNotSent, ErrTooLarge)
	l := listenStream(t, p.server, "two")
	_, err := p.server.ListenStream("two")
	wantError(t, err, `"two"`, syscall.EADDRINUSE)

	must(t, open("two"))
	unaccepted, err := p.out.OpenStream(soon(t), "two")
	must(t, err)
	wantError(t, open("two"), `"two"`, ErrRefused, ErrBudget)
	first, err := l.Accept()
	must(t, err)
	must(t, errors.Join(first.Close(), open("two"), l.Close()))
	_, err = unaccepted.Read(make([]byte, 1))
	wantError(t, err, "EOF", io.EOF)
	_, err = l.Accept()
	wantError(t, err, "accept", net.ErrClosed)
	wantError(t, open("two"), `"two"`, ErrNoListener)

	// The limit is the server's own, and it may open streams too.
	near, _ := streamPair(t, pair{client: p.server, server: p.client, out: p.in, in: p.out})
	must(t, near.Close())
	waiting := listenStream(t, p.server, "waiting")
	accepted := inBackground(func() error { _, err := waiting.Accept(); return err })
	must(t, p.server.Close())
	wantError(t, receive(t, accepted), "accept", net.ErrClosed)
}

func TestHTTPOverStreamsThroughLaneChanges(t *testing.T) {
	t.Parallel()
	lane := suiteLanes[0]
	p := lane.open(t, lane.kind, lane.detour)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Each body is moved to the other lane halfway.
		half := make([]byte, r.ContentLength/2)
		_, _ = io.ReadFull(r.Body, half) // The client checks what comes back.
		changeLane(lane, p.out, 0)
		rest, _ := io.ReadAll(r.Body)
		_, _ = w.Write(half)
		changeLane(lane, p.in, 0)
		_, _ = w.Write(rest)
	})}
	l := listenStream(t, p.server, "http")
	served := inBackground(func() error { return server.Serve(l) })
	opened := 0
	client := &http.Client{Timeout: patience, Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		opened++
		return p.out.OpenStream(ctx, "http")
	}}}
	sizes := []int{0, 1000, 100_000, 10 << 20, 10}
	for _, size := range sizes {
		response, err := client.Post("http://server/", "", strings.NewReader(string(payload(1, size))))
		must(t, err)
		got, err := io.ReadAll(response.Body)
		must(t, same(errors.Join(err, response.Body.Close()), got, payload(1, size)))
	}
	if changes := p.out.Snapshot().LaneChanges; changes < uint64(len(sizes)) || opened >= len(sizes) {
		t.Errorf("%d lane changes on %d streams", changes, opened)
	}
	client.CloseIdleConnections()
	must(t, server.Shutdown(soon(t)))
	wantError(t, receive(t, served), "closed", http.ErrServerClosed)
}
