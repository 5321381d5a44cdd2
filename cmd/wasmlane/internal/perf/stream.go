package perf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/wasmlane/wasmlane/core"
)

// streamName names the listener that one sender has to itself.
func (w welcome) streamName(sender int) string { return fmt.Sprintf("%d.%d", w.Serial, sender) }

// openStream returns a stream that closes when ctx ends.
func (t *trial) openStream(ctx context.Context, sender int) (core.Stream, error) {
	conn, err := t.ep.OpenStream(ctx, t.streamName(sender))
	if err != nil {
		return core.Stream{}, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return conn.(core.Stream), nil
}

// serveStreams gives each sender a goroutine, which serves its streams one after another.
func (s *session) serveStreams(newServer func(sender int) func(core.Stream) error) error {
	for i := range s.Senders {
		listener, err := s.node.ListenStream(s.streamName(i))
		if err != nil {
			return err
		}
		context.AfterFunc(s.ctx, func() { listener.Close() })
		serve := newServer(i)
		s.spawn(func() error {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return err
				}
				if stream := conn.(core.Stream); stream.Endpoint() == s.ep {
					err = serve(stream)
				}
				conn.Close()
				if err != nil && !errors.Is(err, io.EOF) {
					return err
				}
			}
		})
	}
	return nil
}

func streamLatClient(ctx context.Context, t *trial) (runner, error) {
	players := make([]player, t.Senders)
	for i := range players {
		stream, err := t.openStream(ctx, i)
		if err != nil {
			return nil, err
		}
		src, buffers, answers := t.newSource(i), t.layout().newRing(), t.countHere(i)
		players[i] = player{
			ping: func(context.Context) error {
				_, err := stream.Write(src.next())
				return err
			},
			pong: func(context.Context) error { return readInto(stream, buffers, answers) },
		}
	}
	return latency(2, players), nil
}

// readInto reads one message's worth, and counts it.
func readInto(stream net.Conn, buffers *ring, arrivals *counter) error {
	buffer := buffers.next()
	_, err := io.ReadFull(stream, buffer)
	if err == nil {
		arrivals.take(buffer)
	}
	return err
}

// streamLatServer reads all of a message before it writes, since the client writes all before it reads.
func streamLatServer(s *session) error {
	return s.serveStreams(func(int) func(core.Stream) error {
		buffers := s.layout().newRing()
		return func(stream core.Stream) (err error) {
			for err == nil {
				buffer := buffers.next()
				if _, err = io.ReadFull(stream, buffer); err == nil {
					_, err = stream.Write(buffer)
				}
			}
			return err
		}
	})
}

// streamBwClient gives each sender a stream for each phase. The server closes it when it has read all.
func streamBwClient(ctx context.Context, t *trial) (runner, error) {
	return t.rate(each(t.Senders, func(i int) sender {
		src := t.newSource(i)
		var stream core.Stream
		return sender{
			send: func(_ context.Context, n int) (err error) {
				if stream == (core.Stream{}) {
					stream, err = t.openStream(ctx, i)
				}
				for ; n > 0 && err == nil; n-- {
					_, err = stream.Write(src.next())
				}
				return err
			},
			finish: func(context.Context) error {
				err := stream.CloseWrite()
				if err == nil {
					_, err = io.Copy(io.Discard, stream)
				}
				stream = core.Stream{}
				return err
			},
		}
	})), nil
}

func streamBwServer(s *session) error {
	return s.serveStreams(func(i int) func(core.Stream) error {
		buffers, arrivals := s.layout().newRing(), s.newCounter(i)
		return func(stream core.Stream) (err error) {
			for err == nil {
				err = readInto(stream, buffers, arrivals)
			}
			s.publish(i, arrivals.Tally)
			return err
		}
	})
}
